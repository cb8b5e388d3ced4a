# shellcheck shell=bash
# What dist.sh and image.sh pack. Sourcing this changes to the repository's root.

[[ -z ${KEELWARD_BIN:-} || $KEELWARD_BIN == /* ]] || KEELWARD_BIN=$PWD/$KEELWARD_BIN
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# Makes a release build unless KEELWARD_BIN names a binary. Sets KEELWARD_BIN and $version.
choose_binary() {
  local bin
  if [[ -z ${KEELWARD_BIN:-} ]]; then
    # A release has the console, which takes npm.
    bin=$(lab/tools.sh oidc)
    PATH=$bin:$PATH env -u KEELWARD_SKIP_CONSOLE cargo build --release --locked -p keelward
    KEELWARD_BIN=${CARGO_TARGET_DIR:-target}/release/keelward
  fi
  version=$("$KEELWARD_BIN" --version)
  version=${version#keelward }
}

write_checksum() ( # FILE
  cd "$(dirname "$1")" && openssl dgst -sha256 -r "${1##*/}" >"${1##*/}.sha256"
)
