#!/usr/bin/env bash
# Packs `keelward`, from PATH, into the image, and has a real kubelet run it: as the chart's server, which governs
# the cluster that it runs in, and then as the agent. It needs Linux and root.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
lab=$here/../lab
# shellcheck source=lab/supervise.sh
. "$lab/supervise.sh"
require keelward kubectl helm unshare

# The pods' network, and the /etc/hosts that names the server, exist only in these namespaces.
[[ ${1:-} == --in-namespaces ]] || exec unshare --net --mount "$here/check-image.sh" --in-namespaces

server_name=keelward.example
load_balancer_address=10.240.0.2

passed() { echo "image: $* (${SECONDS}s)"; }

directly() { kubectl --kubeconfig "$work/cluster/admin.kubeconfig" "$@"; }
in_server() { directly -n keelward exec deploy/keelward -- "$@"; }
as_ana() { KEELWARD_TOKEN=$(cat ana.token) "$@"; }

# Leaves what the command printed in $output, and shows it only if the command fails.
quietly() { # COMMAND...
  output=$("$@" 2>errors) || die "$* failed: $output $(cat errors)"
}

prints() { # PATTERN COMMAND...
  quietly "${@:2}"
  [[ $output =~ $1 ]] || die "${*:2} should print /$1/, and not: $output"
}

refused() { # PATTERN COMMAND...
  if output=$("${@:2}" 2>&1) || [[ ! $output =~ $1 ]]; then die "${*:2} should fail with /$1/, and not: $output"; fi
}

# The folder is about to go, and with it all that would explain a failure.
show_state() {
  local namespace
  [[ ! -s ana.token ]] || keelward cluster status prod
  directly get pods --all-namespaces -o wide
  directly get events --all-namespaces --field-selector type=Warning
  for namespace in keelward keelward-system; do
    directly -n $namespace get pods -o name | while read -r pod; do directly -n $namespace logs --prefix --tail 20 "$pod"; done
  done
} >&2

finish() {
  local status=$?
  [[ $status == 0 || ! -e $work/cluster/admin.kubeconfig ]] || show_state || true
  stop
  rm -rf "$work"
}

# A real server's settings must not reach this one, and no proxy can be reached from here.
isolate_settings() {
  unset "${!KEELWARD_@}" "${!HELM_@}" {HTTP,HTTPS,ALL}_PROXY {http,https,all}_proxy
  export KEELWARD_CONFIG_DIR=$work/config KUBECONFIG=$work/kubeconfig KUBECACHEDIR=$work/cache
}

start_cluster() {
  printf '%s\n' '127.0.0.1 localhost' "$load_balancer_address $server_name" >hosts
  chmod 644 hosts
  mount --bind hosts /etc/hosts
  # In a process group of its own, so that Ctrl-C leaves its parts to be stopped in order.
  set -m
  spawn cluster bash -c 'exec "$@" <>endless' - "$lab/cluster.sh" run cluster --network --image "$archive"
  set +m
  await "the cluster" grep -q 'admin.kubeconfig$' cluster.log
  directly create namespace payments
  directly -n payments create deployment web --image localhost/busybox:lab
} >/dev/null

# What a storage driver would do. The folder is root's, as a new disk is, so only the pod's fsGroup lets it write.
provide_volume() {
  mkdir -m 755 volume
  directly create -f - <<YAML
apiVersion: v1
kind: PersistentVolume
metadata: {name: keelward}
spec:
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce]
  claimRef: {namespace: keelward, name: keelward}
  local: {path: "$work/volume"}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]
YAML
}

# What a cloud would do. kube-proxy then carries that address to the pods.
provide_load_balancer() {
  directly -n keelward patch service keelward --subresource status \
    --patch "{\"status\": {\"loadBalancer\": {\"ingress\": [{\"ip\": \"$load_balancer_address\"}]}}}"
}

server_answers() { curl -q --silent --fail --insecure --max-time 1 https://$server_name/readyz; }

install_chart() {
  directly create namespace keelward
  directly label namespace keelward pod-security.kubernetes.io/enforce=restricted
  directly -n keelward create secret generic keelward-key --from-file key=<(openssl rand -base64 32)
  provide_volume
  helm --kubeconfig cluster/admin.kubeconfig install keelward "$here/chart" -n keelward \
    --set image.repository=localhost/keelward,publicUrl=https://$server_name \
    --set encryptionKeySecret=keelward-key,service.type=LoadBalancer >notes
  provide_load_balancer
  await "the chart's server" server_answers
} >/dev/null

# The commands are the indented lines of what Helm printed.
follow_notes() {
  sed -n '/^NOTES:/,$ s/^  //p' notes >notes.sh
  # shellcheck source=/dev/null
  KUBECONFIG=$work/cluster/admin.kubeconfig . ./notes.sh >/dev/null
  prints admin keelward whoami
}

check_server_is_not_root() {
  prints '^uid=10001\(keelward\) gid=10001\(keelward\)' in_server id
  prints $'Name:\tkeelward\n.*Uid:\t10001\t10001\t10001\t10001\n.*CapEff:\t0+\n' in_server cat /proc/1/status
  refused 'Read-only file system' in_server mkdir /etc/new
}

check_backup_can_be_copied_out() {
  prints wrote in_server keelward backup /tmp/keelward.backup
  local pod
  pod=$(directly -n keelward get pods -o jsonpath='{.items[0].metadata.name}')
  directly -n keelward cp "$pod:/tmp/keelward.backup" keelward.backup >/dev/null
  [[ -s keelward.backup ]] || die "kubectl cp brought no backup"
}

govern_own_cluster() {
  local address
  address=$(directly get service kubernetes -o jsonpath='{.spec.clusterIP}')
  quietly keelward cluster add prod --kubeconfig cluster/admin.kubeconfig --server-address "https://$address"
  quietly keelward apply -f "$here/../examples/demo.yaml" --wait
  keelward kubeconfig -n payments >"$KUBECONFIG"
  keelward token create --for ana@acme.example >ana.token 2>token.log || exited token
  quietly directly -n payments rollout status deployment web --timeout 60s
}

check_policy_holds() {
  prints web- as_ana kubectl get pods
  refused 'Forbidden.*k8s/pods/read' as_ana kubectl get pods -n keelward
}

check_helm_runs() {
  mkdir -p shop/templates
  echo '{apiVersion: v2, name: shop, version: 0.1.0}' >shop/Chart.yaml
  echo '{apiVersion: v1, kind: ConfigMap, metadata: {name: shop}}' >shop/templates/settings.yaml
  prints 'install of shop succeeded' keelward helm install shop ./shop --cluster prod -n payments
  directly -n payments get configmap shop >/dev/null
}

# An upgrade that changes the pod. The admin's token, the cluster and the policy must come back from the volume.
replace_server_pod() {
  helm --kubeconfig cluster/admin.kubeconfig upgrade keelward "$here/chart" -n keelward --reuse-values \
    --set-string podAnnotations.replaced=true
  directly -n keelward rollout status deployment keelward --timeout 60s
  await "the new server" server_answers
} >/dev/null

agent_pods() { directly -n keelward-system get pods -o jsonpath='{.items[*].metadata.name}'; }

# An agent's host is its pod's name.
both_agents_are_connected() {
  local status pods pod
  status=$(keelward cluster status prod -o json) || return
  read -ra pods <<<"$(agent_pods)"
  [[ ${#pods[@]} == 2 && $status == *'"route": "Agent"'* && $(grep -c '"connectedAt"' <<<"$status") == 2 ]] || return
  for pod in "${pods[@]}"; do
    [[ $status == *"\"host\": \"$pod\""* ]] || return
  done
}

check_gateway_works() {
  check_policy_holds
  prints '^web-' kubectl exec deploy/web -- hostname
}

move_to_agent() {
  prints '"route": "Direct"' keelward cluster status prod -o json
  quietly keelward cluster apply prod --agent --kubeconfig cluster/admin.kubeconfig
  # The command has returned, so this must work with no waiting.
  check_gateway_works
  await "two agents" both_agents_are_connected
}

check_agent_is_restricted() {
  quietly directly label namespace keelward-system pod-security.kubernetes.io/enforce=restricted \
    --overwrite --dry-run=server --warnings-as-errors
  prints $'Name:\tkeelward\n.*Uid:\t[1-9]' directly -n keelward-system exec deploy/keelward-agent -- cat /proc/1/status
}

# Each in turn, or the deleted pod could be one that carried nothing.
check_either_agent_can_go() {
  local pod
  for pod in $(agent_pods); do
    quietly directly -n keelward-system delete pod "$pod" --timeout 60s
    check_gateway_works
    await "another agent in place of $pod" both_agents_are_connected
  done
}

agent_namespace_is_gone() {
  local found
  found=$(directly get namespace keelward-system --ignore-not-found -o name) && [[ -z $found ]]
}

remove_cluster() {
  quietly keelward cluster remove prod
  await "keelward-system to go" agent_namespace_is_gone
}

register_by_manifest() {
  quietly keelward cluster manifest prod --agent
  quietly directly apply -f - <<<"$output"
  await "two agents" both_agents_are_connected
}

work=$(mktemp -d)
mkfifo "$work/endless"
binary=$(realpath "$(type -P keelward)")
supervise "$work" 0<>"$work/endless"
stop_signal=TERM
trap finish EXIT

archive=$(KEELWARD_BIN=$binary "$lab/image.sh" "$work")
isolate_settings
start_cluster
passed "the node has imported it"

install_chart
follow_notes
check_server_is_not_root
check_backup_can_be_copied_out
passed "the chart's server runs as a restricted pod, and its notes sign the admin in"

govern_own_cluster
check_policy_holds
check_helm_runs
passed "the server governs its own cluster, and runs Helm"

move_to_agent
check_agent_is_restricted
check_either_agent_can_go
passed "the cluster works through two agents, and outlives the loss of each"

replace_server_pod
await "the agents to come back" both_agents_are_connected
await "the gateway" as_ana kubectl get pods
check_gateway_works
passed "a new server pod finds the data on the volume, and the agents find it"

remove_cluster
register_by_manifest
await "the gateway" as_ana kubectl get pods
check_gateway_works
passed "removing the cluster takes the agents away, and a manifest alone registers it"
