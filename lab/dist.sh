#!/usr/bin/env bash
# Makes a release archive for this machine's system in dist/, and prints its path.
# KEELWARD_BIN names a binary to pack in place of a release build.
set -euo pipefail

[[ -z ${KEELWARD_BIN:-} || $KEELWARD_BIN == /* ]] || KEELWARD_BIN=$PWD/$KEELWARD_BIN
cd "$(dirname "$0")/.."

if [[ -z ${KEELWARD_BIN:-} ]]; then
  # A release has the console, which takes npm.
  bin=$(lab/tools.sh oidc)
  PATH=$bin:$PATH env -u KEELWARD_SKIP_CONSOLE cargo build --release --locked -p keelward
  KEELWARD_BIN=${CARGO_TARGET_DIR:-target}/release/keelward
fi

version=$("$KEELWARD_BIN" --version)
name=keelward-${version#keelward }-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

mkdir -p dist "$stage/$name/completions"
install -m 755 "$KEELWARD_BIN" "$stage/$name/keelward"
cp -R LICENSE README.md docs examples deploy "$stage/$name/"
for pair in bash:keelward.bash zsh:_keelward fish:keelward.fish; do
  "$KEELWARD_BIN" completions "${pair%:*}" >"$stage/$name/completions/${pair#*:}"
done

tar -C "$stage" -czf "dist/$name.tar.gz" "$name"
(cd dist && openssl dgst -sha256 -r "$name.tar.gz" >"$name.tar.gz.sha256")
echo "dist/$name.tar.gz"
