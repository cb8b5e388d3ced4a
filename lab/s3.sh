#!/usr/bin/env bash
# A real S3-compatible store, MinIO, on loopback. It has one bucket, named `recordings`, and checks signatures.
#
#   s3.sh run DIR
#
# Prints its http:// URL when ready, and runs until stdin closes or it is signalled. By then
# DIR/env holds the AWS_* variables that a client needs, as NAME=VALUE lines. Run again on the
# same DIR, it comes back with the same URL, keys and objects.
set -euo pipefail

# shellcheck source=lab/supervise.sh
. "$(dirname "$0")/supervise.sh"

access_key=lab
region=us-east-1

start() {
  # The caller's own MINIO_* settings stay out. With updates on, MinIO asks its makers for a newer release.
  spawn minio env -i HOME="$PWD" MINIO_ROOT_USER=$access_key MINIO_ROOT_PASSWORD_FILE="$PWD/secret-key" \
    MINIO_SITE_REGION=$region MINIO_UPDATE=off MINIO_BROWSER=off \
    "$minio" server --address "127.0.0.1:$port" data
}

write_environment() {
  cat >./env <<TEXT
AWS_ENDPOINT=http://127.0.0.1:$port
AWS_ACCESS_KEY_ID=$access_key
AWS_SECRET_ACCESS_KEY=$(cat secret-key)
AWS_REGION=$region
AWS_ALLOW_HTTP=true
TEXT
}

[[ $# == 2 && $1 == run ]] || die "usage: s3.sh run DIR"
require minio openssl
minio=$(readlink -f "$(command -v minio)")

supervise "$2"
umask 077
[[ -s secret-key ]] || openssl rand -hex 16 >secret-key
# MinIO takes each folder in its data for a bucket.
mkdir -p data/recordings
listen minio '^API: ' start
write_environment
ready "http://127.0.0.1:$port"
