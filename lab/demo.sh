#!/usr/bin/env bash
# Keelward in front of a real local cluster. `keelward` must be on PATH.
#
#   demo.sh                   tell the story, then stay up until Ctrl-C
#   demo.sh --exit            tell the story, then stop
#   demo.sh --run SCRIPT      source SCRIPT in place of the story, then stop
#
# Every step checks what it shows. With KEELWARD_LAB_NO_NODE set, no pod runs.
set -euo pipefail

lab=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=lab/supervise.sh
. "$lab/supervise.sh"

case "$# ${1:-}" in
  '0 ' | '1 --exit') ;;
  '2 --run') script=$(cd "$(dirname "$2")" && pwd)/${2##*/} ;;
  *) die "usage: demo.sh [--exit | --run SCRIPT]" ;;
esac
require keelward kubectl openssl

bold='' plain=''
[[ ! -t 1 || -n ${NO_COLOR:-} ]] || bold=$'\e[1m' plain=$'\e[0m'
say() { printf '\n%s# %s%s\n' "$bold" "$*" "$plain"; }

# Shows a command and its output, which stays in $output.
step() { # STATUS PATTERN COMMAND
  local status=0
  echo "\$ $3"
  output=$(eval "$3" 2>&1) || status=$?
  echo "$output"
  [[ $status == "$1" && $output =~ $2 ]] || die "expected status $1 and /$2/, but the status is $status"
}

start_cluster() {
  local mode=--node
  [[ -z ${KEELWARD_LAB_NO_NODE:-} ]] || mode=--controllers
  # In a process group of its own, so that Ctrl-C leaves its parts to be stopped in order.
  set -m
  spawn cluster bash -c 'exec "$@" <>endless' - "$lab/cluster.sh" run cluster $mode
  set +m
  await "the cluster" grep -q 'admin.kubeconfig$' cluster.log
  cp cluster/admin.kubeconfig .
}

directly() { kubectl --kubeconfig admin.kubeconfig "$@"; }

seed_cluster() {
  directly create namespace payments
  directly create namespace billing
  directly -n payments create secret generic db --from-literal password=hunter2
  directly -n payments create deployment web --image localhost/busybox:lab
} >/dev/null

web_is_up() {
  [[ $(directly -n payments get pods --no-headers) == *"$1"* ]]
}

start_server() { spawn keelward keelward serve --listen "127.0.0.1:$port"; }

# The file that the user sources. The kubeconfig holds no secret: its plugin reads KEELWARD_TOKEN.
write_environment() {
  printf 'export %s=%q\n' PATH "$PATH" KEELWARD_SERVER "https://127.0.0.1:$port" KEELWARD_CA_FILE "$work/data/ca.crt" \
    KEELWARD_TOKEN "$(cat data/admin.token)" KEELWARD_CONFIG_DIR "$work/config" KUBECONFIG "$work/kubeconfig" \
    KEELWARD_DATA_DIR "$KEELWARD_DATA_DIR" KEELWARD_ENCRYPTION_KEY_FILE "$KEELWARD_ENCRYPTION_KEY_FILE" \
    KUBECACHEDIR "$work/cache" DEMO "$work"
  cat <<'SHELL'
as() { KEELWARD_TOKEN=$(cat "$DEMO/$1.token") "${@:2}"; }
cd "$DEMO"
SHELL
}

set_up() {
  # A real server's settings must not reach this one.
  local name person
  for name in "${!KEELWARD_@}"; do
    [[ $name == KEELWARD_LAB_* || $name == KEELWARD_CONSOLE_DIR ]] || unset "$name"
  done
  export KUBECACHEDIR=$work/cache
  say "Starting a Kubernetes cluster and Keelward in $work"
  start_cluster
  seed_cluster
  openssl rand -base64 32 >encryption.key
  export KEELWARD_DATA_DIR=$work/data KEELWARD_ENCRYPTION_KEY_FILE=$work/encryption.key
  listen keelward 'serving on' start_server
  write_environment >env.sh
  # shellcheck source=/dev/null
  . ./env.sh
  ln -s "$lab/../examples" examples

  say "Register the cluster, and apply the policy"
  step 0 prod 'keelward cluster add prod --kubeconfig admin.kubeconfig --label env=prod'
  step 0 no-contractor-secrets 'keelward apply -f examples/demo.yaml --wait'
  keelward kubeconfig -n payments >"$KUBECONFIG"
  for person in ana@acme.example cy@contractor.example dee@acme.example; do
    keelward token create --for $person >"${person%@*}.token" 2>token.log || exited token
  done
  if [[ -z ${KEELWARD_LAB_NO_NODE:-} ]]; then await "a pod" web_is_up Running; else await "a pod" web_is_up Pending; fi
}

standing_access() {
  say "Ana, of the payments team, reads her team's namespace and no other"
  step 0 web- 'as ana kubectl get pods'
  step 1 'Forbidden.*k8s/pods/read' 'as ana kubectl get pods -n billing'
  say "Cy is in the same team, and a deny keeps Cy from the Secret that Ana reads"
  step 0 aHVudGVyMg== 'as ana kubectl get secret db -o jsonpath={.data}'
  step 1 'Forbidden.*no-contractor-secrets' 'as cy kubectl get secret db -o jsonpath={.data}'
  say "The cluster's own RBAC holds that deny too, without the gateway"
  local ask='kubectl --kubeconfig admin.kubeconfig -n payments auth can-i get secrets --as-group team:payments'
  step 0 yes "$ask --as oidc:ana@acme.example"
  step 1 no "$ask --as oidc:cy@contractor.example"
}

has_ended() { ! alive "$1"; }

revoke_an_open_shell() { # REQUEST
  local command='as ana kubectl exec deploy/web -- sh -c "echo in the pod; sleep 600"' shell
  say "The same kubeconfig now opens a shell"
  echo "\$ $command &"
  KEELWARD_TOKEN=$(cat ana.token) "${launcher[@]}" bash -c "exec ${command#as ana }" >shell.log 2>&1 </dev/null &
  shell=$!
  await "the shell" grep -q 'in the pod' shell.log
  cat shell.log
  step 0 'ana@acme.example.*pods/exec' 'keelward streams'
  alive $shell || die "the shell ended by itself"
  say "Dee revokes the grant, which closes the shell"
  step 0 '[Rr]evoked' "as dee keelward request revoke $1 --reason 'incident closed'"
  await "the shell to close" has_ended $shell
  echo "(Ana's kubectl has exited)"
}

revoke_a_right() { # REQUEST
  local ask='as ana kubectl auth can-i create pods --subresource exec'
  say "The same kubeconfig could now open a shell, if a pod were running"
  step 0 yes "$ask"
  say "Dee revokes the grant"
  step 0 '[Rr]evoked' "as dee keelward request revoke $1 --reason 'incident closed'"
  step 1 no "$ask"
}

just_in_time() {
  say "Ana has no standing right to a shell"
  step 1 'k8s/pods/exec.*keelward request create' 'as ana kubectl exec deploy/web -- hostname'
  say "She asks for one, and Dee, an SRE, approves"
  step 0 '[0-9a-f]{12}' "as ana keelward request create payments-shell --duration 30m --reason 'stuck payouts'"
  local request=${BASH_REMATCH[0]}
  step 0 '[Aa]ctive' "as dee keelward request approve $request"
  if [[ -z ${KEELWARD_LAB_NO_NODE:-} ]]; then revoke_an_open_shell "$request"; else revoke_a_right "$request"; fi
}

prompts() { (($(grep -c '[#$] ' terminal.log) >= $1)); } # COUNT

# Types each line at a prompt. `script` gives kubectl a terminal.
type_in_a_shell() { # LINES...
  local command='kubectl exec -it deploy/web -- sh' line typed=0 shell
  require script
  echo "\$ as ana $command"
  mkfifo keyboard
  : >terminal.log
  KEELWARD_TOKEN=$(cat ana.token) SHELL=/bin/sh "${launcher[@]}" \
    script --quiet --command "stty rows 24 cols 100 && exec $command" /dev/null <>keyboard >terminal.log 2>&1 &
  shell=$!
  for line in "$@"; do
    await "a prompt" prompts $((++typed))
    sleep 0.5
    echo "$line" >keyboard
  done
  await "the shell to close" has_ended $shell
  # The pod's shell asks where the cursor is. Your terminal would answer, and nothing here would read that.
  sed $'s/\e\\[6n//g' terminal.log
}

recorded_shell() {
  if [[ -n ${KEELWARD_LAB_NO_NODE:-} ]]; then
    say "*** PODS CANNOT RUN HERE: THE RECORDED SHELL AND ITS REPLAY ARE SKIPPED ***"
    return
  fi
  say "From now on, shells in production are recorded"
  cat >recording.yaml <<'YAML'
apiVersion: keelward.dev/v1
kind: RecordingPolicy
metadata: {name: production}
spec: {clusterSelector: env=prod}
YAML
  step 0 production 'cat recording.yaml && keelward apply -f recording.yaml --wait'
  say "Ana is approved again, and is told of the recording when her shell opens"
  step 0 '[0-9a-f]{12}' "as ana keelward request create payments-shell --duration 30m --reason 'payouts stuck again'"
  local request=${BASH_REMATCH[0]}
  step 0 '[Aa]ctive' "as dee keelward request approve $request"
  type_in_a_shell 'echo 41 payouts >/tmp/queue' 'cat /tmp/queue' 'rm /tmp/queue' exit
  grep -qi record terminal.log || die "the shell opened without a notice"
  say "Signing in to the cluster directly would get around the recording, so that gets no shell"
  step 1 '[Ff]orbidden' \
    'kubectl --kubeconfig admin.kubeconfig -n payments exec deploy/web --as oidc:ana@acme.example --as-group team:payments -- hostname'
  replay
  say "The grant and the RecordingPolicy go, and the recording stays"
  step 0 '[Rr]evoked' "as dee keelward request revoke $request --reason 'incident closed'"
  step 0 production 'keelward delete recordingpolicy production --wait'
  step 0 ana@acme.example 'keelward recordings list'
}

is_recorded() { [[ $(keelward recordings list -o json) =~ \"exitStatus\":\ *0 ]]; }

replay() {
  say "Who removed the queue? The admin searches the recordings, and replays the one that matches"
  await "the recording to end" is_recorded
  [[ $(keelward recordings list -o json) =~ \"id\":\ *\"([^\"]+) ]] || die "no recording is listed"
  local recording=${BASH_REMATCH[1]}
  step 0 "$recording.*rm /tmp/queue" "keelward recordings search 'rm /tmp'"
  step 0 'cat /tmp/queue.*41 payouts.*rm /tmp/queue' "keelward recordings play $recording --speed 4"
}

pod_has_run() { [[ $(directly -n payments get pod peek -o 'jsonpath={.status.phase}') == Succeeded ]]; }

indirect_routes() {
  say "The team may now deploy, so Cy has a pod read the Secret"
  step 0 'can be got around' 'keelward apply -f examples/deployers.yaml --wait && keelward lint'
  step 0 'cy@contractor.example +indirectly' 'keelward who-can k8s/secrets/reveal --cluster prod -n payments'
  step 0 created 'as cy kubectl create -f examples/peek.yaml'
  if [[ -z ${KEELWARD_LAB_NO_NODE:-} ]]; then
    await "the pod" pod_has_run
    step 0 hunter2 'as cy kubectl logs peek'
  fi
  step 0 deleted 'as cy kubectl delete pod peek'
  say "With closeIndirectRoutes on the deny, the cluster refuses that pod, and Cy still deploys"
  step 0 no-contractor-secrets 'keelward apply -f examples/closed-deny.yaml --wait'
  step 1 'no-contractor-secrets.*envFrom.*"db"' 'as cy kubectl create -f examples/peek.yaml'
  step 0 created 'as cy kubectl create deployment shop --image localhost/busybox:lab'
  say "Back to the first policy, from which the examples in the docs begin"
  step 0 deleted 'as cy kubectl delete deployment shop'
  step 0 no-contractor-secrets 'keelward delete rolebinding payments-deployers && keelward apply -f examples/demo.yaml --wait'
}

audit_trail() {
  say "The audit log has all of it, in a hash chain"
  step 0 'request/create.*request/approve.*request/revoke' "keelward audit list --action 'request/*'"
  step 0 refused 'keelward audit list --action k8s/pods/exec'
  [[ -n ${KEELWARD_LAB_NO_NODE:-} ]] || step 0 ana@acme.example 'keelward audit list --outcome ended'
  step 0 records 'keelward audit verify'
}

invite() {
  say "Try it. In another terminal:"
  cat <<TEXT
  source $work/env.sh
  keelward get rolebindings                        # as the admin
  as cy kubectl get namespaces                     # as ana, cy or dee
  keelward who-can k8s/secrets/reveal --cluster prod -n payments

The console, signed in as the admin. The certificate is from the demo's own CA, so the browser will warn:
  $KEELWARD_SERVER/#token=$KEELWARD_TOKEN
TEXT
}

work=$(mktemp -d "${TMPDIR:-/tmp}/keelward-demo.XXXXXX")
work=$(cd "$work" && pwd)
# A supervised script runs until its stdin closes, and this pipe never does.
mkfifo "$work/endless"
supervise "$work" 0<>"$work/endless"
stop_signal=TERM
trap 'stop; rm -rf "$work"' EXIT

if [[ -n ${script:-} ]]; then
  set_up >set-up.log
  # shellcheck source=/dev/null
  . "$script"
  exit
fi
set_up
standing_access
just_in_time
recorded_shell
indirect_routes
audit_trail
invite
[[ $# == 0 ]] || exit 0
ready $'\nCtrl-C stops everything and removes the folder.'
