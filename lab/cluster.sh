#!/usr/bin/env bash
# A real Kubernetes cluster on loopback, with no Docker and no image registry.
#
#   cluster.sh run DIR [--controllers|--node|--network] [--image ARCHIVE] [-- extra kube-apiserver flags]
#
# Prints the path of an admin kubeconfig when ready, and runs until stdin closes or it is
# signalled. DIR also gets ca.crt, apiserver.pid and the logs. Run again on the same DIR,
# it comes back with the same port, keys and objects.
#
# --controllers adds the controller manager. --node (Linux, root) also adds the scheduler,
# containerd and a kubelet, so that pods of the image localhost/busybox:lab really run.
# --image gives the node one more image. Its pods have no network, unless the mode is
# --network, which is for a network namespace that the caller has made: there they reach
# each other, Services, the API server and the names in /etc/hosts.
set -euo pipefail

lab=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=lab/supervise.sh
. "$lab/supervise.sh"
# shellcheck source=lab/cluster/credentials.sh
. "$lab/cluster/credentials.sh"
# shellcheck source=lab/cluster/network.sh
. "$lab/cluster/network.sh"

# curl starts in a fraction of kubectl's time, which counts when polling.
get() { # PATH
  curl -q --silent --fail --max-time 5 --noproxy '*' --cacert ca.crt --cert admin.crt --key admin.key \
    "https://127.0.0.1:$port$1"
}

shows() { [[ $(get "$1") =~ $2 ]]; } # PATH PATTERN

start_etcd() {
  # Sockets in DIR need no ports. etcd insists that their names look like host:port.
  rm -f etcd.sock:0 etcd-peer.sock:0
  spawn etcd etcd --data-dir etcd --unsafe-no-fsync --logger zap --log-level warn \
    --listen-client-urls unix://etcd.sock:0 --advertise-client-urls unix://etcd.sock:0 \
    --listen-peer-urls unix://etcd-peer.sock:0 --enable-grpc-gateway=false
}

start_apiserver() { # FLAGS...
  [[ $* == *--authorization-* ]] || set -- --authorization-mode RBAC "$@"
  if [[ $mode == --network ]]; then
    # An API server is no proxy to a loopback address, so only here does `nodes/proxy` work.
    set -- --bind-address 0.0.0.0 --advertise-address $node_address --kubelet-preferred-address-types InternalIP "$@"
  else
    # A loopback advertise address is accepted only with the endpoint reconciler off.
    set -- --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
      --kubelet-preferred-address-types Hostname "$@"
  fi
  spawn apiserver kube-apiserver --etcd-servers unix://etcd.sock:0 --cert-dir . --secure-port "$port" \
    --tls-cert-file server.crt --tls-private-key-file server.key --client-ca-file ca.crt \
    --kubelet-client-certificate admin.crt --kubelet-client-key admin.key --allow-privileged \
    --service-account-issuer https://kubernetes.default.svc --service-account-key-file sa.key \
    --service-account-signing-key-file sa.key --service-cluster-ip-range 10.96.0.0/24 "$@"
}

start_controllers() {
  spawn controller-manager kube-controller-manager --kubeconfig admin.kubeconfig --secure-port 0 \
    --leader-elect=false --kube-api-qps 500 --kube-api-burst 500 --flex-volume-plugin-dir "$PWD/volume-plugins" \
    --service-account-private-key-file sa.key --root-ca-file ca.crt
}

await_controllers() {
  await "the default service account" get /api/v1/namespaces/default/serviceaccounts/default
  # The stock roles are empty until aggregated: view into edit, and edit into admin.
  await "the aggregated roles" shows /apis/rbac.authorization.k8s.io/v1/clusterroles/admin '"pods/log"'
}

start_node() {
  spawn scheduler kube-scheduler --kubeconfig admin.kubeconfig --secure-port 0 --leader-elect=false
  rm -f node-init.pid
  spawn node unshare --mount --pid --fork --kill-child "$lab/cluster/node.sh" "$mode" "$image"
  node=$!
  # unshare outlives the namespace's first process, which outlives every container.
  # shellcheck disable=SC2317,SC2329
  before_stop() { alive "$node" && kill -TERM "$(cat node-init.pid)" && wait "$node"; }
}

node_is_ready() {
  local status
  status=$(get /api/v1/nodes/localhost) && [[ $status == *KubeletReady* && $status != *'"taints"'* ]]
}

has_node() { [[ $mode == --node || $mode == --network ]]; }

usage() { die "usage: cluster.sh run DIR [--controllers|--node|--network] [--image ARCHIVE] [-- kube-apiserver flags]"; }

[[ ${1:-} == run && -n ${2:-} ]] || usage
dir=$2 mode='' image='' server_names='IP:127.0.0.1, DNS:localhost'
shift 2
case ${1:-} in --controllers | --node | --network) mode=$1 && shift ;; esac
if [[ ${1:-} == --image ]]; then
  { has_node && [[ -f ${2:-} ]]; } || usage
  image=$(realpath "$2")
  shift 2
fi
[[ $# == 0 ]] || { [[ $1 == -- ]] && shift; } || usage

require etcd kube-apiserver openssl curl
[[ -z $mode ]] || require kube-controller-manager
if has_node; then
  [[ $OSTYPE == linux* && $EUID == 0 ]] || die "pods cannot run here: they need Linux and root"
  require kube-scheduler kubelet containerd ctr runc busybox loopback
fi
if [[ $mode == --network ]]; then
  require ip kube-proxy nft dnsmasq ptp host-local
  require_empty_network_namespace
  set_up_network
  server_names+=", IP:$kubernetes_service_address, DNS:kubernetes.default.svc"
fi

# Much of start-up is otherwise spent collecting a heap that only grows.
export GOGC=${GOGC:-300}

supervise "$dir"
start_etcd
[[ -e sa.key ]] || make_keys "$server_names"
await etcd test -S etcd.sock:0
listen apiserver 'Serving securely on' start_apiserver "$@"
write_kubeconfig "https://127.0.0.1:$port"
await "the API server" get /readyz
await "the default namespace" get /api/v1/namespaces/default
if has_node; then start_node; fi
[[ -z $mode ]] || { start_controllers; await_controllers; }
if has_node; then await "the node" node_is_ready; fi
if [[ $mode == --network ]]; then
  start_network_services
  await "the kubernetes Service" kubernetes_service_answers
fi
ready "$PWD/admin.kubeconfig"
