# shellcheck shell=bash
# Ties servers' lives to their caller's. A script that sources this runs until its stdin
# closes or it is signalled, then ends its children and waits for them. The kernel closes
# a pipe however its writer dies, so even a test that is killed leaves nothing running.

# What `spawn` puts before a command, and how its children are told to stop.
launcher=(env)
stop_signal=KILL
# No trap sees SIGKILL, but on Linux the kernel can pass it on.
if setpriv --pdeathsig KILL true 2>/dev/null; then launcher=(setpriv --pdeathsig KILL); fi

die() { echo "${0##*/}: $*" >&2 && exit 1; }

require() { # PROGRAM...
  local program
  for program in "$@"; do
    command -v "$program" >/dev/null || die "$program is not on PATH; try: eval \"\$(./x env)\""
  done
}

supervise() { # DIR, which becomes the working directory
  mkdir -p -- "$1" && cd -- "$1" >/dev/null || exit
  trap stop EXIT
  trap exit INT TERM HUP PIPE
  "${launcher[@]}" cat <&0 >/dev/null 2>&1 &
  lifeline=$!
  names=() pids=()
}

alive() { kill -0 "$1" 2>/dev/null; }

# Goes by the job table, which unlike a list of pids cannot name a stranger.
stop() {
  trap '' INT TERM HUP PIPE
  set +e
  local pid
  if declare -F before_stop >/dev/null; then before_stop; fi
  # Repeated, because a child that has only just started still ignores SIGINT.
  while [[ -n $(jobs -pr; jobs -ps) ]]; do
    for pid in $(jobs -pr; jobs -ps); do
      if [[ $pid == "$lifeline" ]]; then kill -KILL "$pid"; else kill -"$stop_signal" "$pid" && kill -CONT "$pid"; fi
    done
    sleep 0.02
  done
  wait
} 2>/dev/null

spawn() { # NAME COMMAND...: writes NAME.log and NAME.pid
  : >"$1.log"
  "${launcher[@]}" "${@:2}" >>"$1.log" 2>&1 </dev/null &
  echo $! >"$1.pid"
  names+=("$1") pids+=($!)
}

await() { # WHAT COMMAND...
  local deadline=$((SECONDS + 120)) i
  until "${@:2}" >/dev/null 2>&1; do
    alive "$lifeline" || die "stdin closed while waiting for $1"
    for i in "${!pids[@]}"; do
      # A server that lost its port is `listen`'s to restart.
      alive "${pids[i]}" || [[ ${names[i]} == "${binding:-}" ]] || exited "${names[i]}"
    done
    ((SECONDS < deadline)) || die "timed out waiting for $1; see $PWD/*.log"
    sleep 0.1
  done
}

exited() { # NAME
  tail -n 10 "$1.log" >&2
  die "$1 exited; see $PWD/$1.log"
}

# Below the ports that kernels give to outgoing connections, so that a stopped server's
# port is still free when it comes back.
random_port() { echo $((12000 + $(od -An -N2 -tu2 /dev/urandom) % 20000)); }

settled() { grep -q "$1" "$binding.log" || ! alive "$2"; } # LOG_PATTERN PID

# Calls START, which spawns NAME on $port, until NAME logs that it is listening. Binding
# is the only test of a port that has no race. A directory keeps its port.
listen() { # NAME LOG_PATTERN START...
  local binding=$1 last
  while :; do
    port=$(cat port 2>/dev/null || random_port)
    "${@:3}"
    last=$((${#pids[@]} - 1))
    await "$binding" settled "$2" "${pids[last]}"
    alive "${pids[last]}" && break
    if [[ -e port ]] || ! grep -qi 'already in use' "$binding.log"; then exited "$binding"; fi
    unset "names[last]" "pids[last]"
  done
  echo "$port" >port
}

ready() { # LINE
  echo "$1"
  wait "$lifeline"
}
