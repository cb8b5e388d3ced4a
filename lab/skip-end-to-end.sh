#!/usr/bin/env bash
# Cargo's runner for `./x check`: runs a test program, unless it is the end-to-end suite.
#
#   skip-end-to-end.sh PROGRAM [ARGUMENTS...]
#
# Cargo's own flags cannot leave out that one program. Other crates have a test called `suite` too, and
# `--exclude keelward` changes the features of shared dependencies, which would then be built twice.
set -euo pipefail

if [[ ${CARGO_PKG_NAME:-} == keelward && ${1##*/} == suite-* ]]; then
  echo "skipped: the end-to-end suite needs a cluster, and \`./x test\` runs it"
  exit 0
fi
exec "$@"
