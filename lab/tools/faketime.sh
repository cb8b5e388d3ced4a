# shellcheck shell=bash disable=SC2154
# `faketime -f OFFSET COMMAND...` runs a command whose wall clock is off by OFFSET, such as +10s.
#
# libfaketime's own command stays as the parent, so a signal meant for the server would not reach it. Ours becomes the
# command, and leaves the monotonic clock and the times of files alone.

skewed_clock() {
  # macOS does not preload libraries into signed programs.
  [[ $OSTYPE == linux* ]] || return 0
  have faketime wrapper && return
  # Found under another name, so that the original is never on PATH as ours.
  have faketime-original || from_path faketime || from_debian faketime /usr/bin/faketime ||
    from_conda libfaketime faketime || missing
  local library wrapper=$cache/wrappers/faketime
  library=$("$bin/faketime-original" -m -f +0 printenv LD_PRELOAD) || die "faketime does not run"
  mkdir -p "${wrapper%/*}"
  cat >"$wrapper" <<SCRIPT
#!/usr/bin/env bash
[[ \$# -ge 3 && \$1 == -f ]] || { echo 'usage: faketime -f OFFSET COMMAND...' >&2 && exit 2; }
export LD_PRELOAD=${library@Q} FAKETIME=\$2
export DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1 FAKETIME_FORCE_MONOTONIC_FIX=0
exec "\${@:3}"
SCRIPT
  chmod +x "$wrapper"
  have faketime wrapper || from_file "$wrapper" || missing
}
