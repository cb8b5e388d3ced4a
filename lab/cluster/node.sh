#!/usr/bin/env bash
# A node: containerd and a kubelet. cluster.sh runs this in the cluster's directory as the
# first process of new mount and PID namespaces, so its end takes every container and
# mount along, and nodes can use the same paths without meeting.
#
#   node.sh --node|--network [IMAGE_ARCHIVE]
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=lab/supervise.sh
. "$here/../supervise.sh"
# shellcheck source=lab/cluster/network.sh
. "$here/network.sh"

private_mounts() {
  local path setting
  mount -t proc proc /proc
  for path in /run /var/log /var/lib/kubelet /var/lib/cni; do
    mkdir -p $path && mount -t tmpfs tmpfs $path
  done
  mkdir -p /run/lab/cni/{bin,conf}
  # The kubelet insists on these values; stand-ins keep it from changing the machine's.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    path=$(mktemp -p /run/lab)
    echo "${setting#*=}" >"$path"
    [[ ! -e /proc/sys/${setting%=*} ]] || mount --bind "$path" "/proc/sys/${setting%=*}"
  done
}

# Pods get a network namespace with only `lo`, and report a loopback address, so neither
# a pod nor a kubelet probe can reach anything but this machine.
isolated_network() {
  cp "$(command -v loopback)" "$here/isolated" /run/lab/cni/bin/
  echo '{"cniVersion":"0.4.0","name":"lab","plugins":[{"type":"isolated"}]}' >/run/lab/cni/conf/lab.conflist
}

routed_network() {
  cp "$(command -v loopback)" "$(command -v ptp)" "$(command -v host-local)" /run/lab/cni/bin/
  cat >/run/lab/cni/conf/lab.conflist <<JSON
{"cniVersion": "0.4.0", "name": "lab", "plugins": [
  {"type": "ptp", "ipam": {"type": "host-local", "subnet": "$pod_range", "routes": [{"dst": "0.0.0.0/0"}]}}]}
JSON
  kubelet_flags=(--address "$node_address" --node-ip "$node_address" --cluster-dns "$node_address")
}

busybox_image() ( # writes /run/lab/image.tar as `docker save` would
  cd /run/lab
  mkdir -p rootfs/bin && mkdir -m 1777 rootfs/tmp
  cp "$(command -v busybox)" rootfs/bin/
  rootfs/bin/busybox --install rootfs/bin
  tar -C rootfs -cf layer.tar .
  case $HOSTTYPE in aarch64) arch=arm64 ;; *) arch=amd64 ;; esac
  cat >config.json <<JSON
{"architecture": "$arch", "os": "linux", "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "2147483647"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum layer.tar | cut -d' ' -f1)"]}}
JSON
  echo '[{"Config":"config.json","RepoTags":["localhost/busybox:lab"],"Layers":["layer.tar"]}]' >manifest.json
  tar -cf image.tar manifest.json config.json layer.tar
)

# The namespaces' end would leave the containers' cgroups on the machine.
delete_containers() {
  trap '' TERM HUP
  set +e
  local runc=(runc --root /run/containerd/runc/k8s.io)
  # No `wait` here: as the first process, this one would wait for every orphaned shim too.
  jobs -pr | xargs -r kill -KILL
  "${runc[@]}" list --quiet | xargs -r -n 1 -P 8 "${runc[@]}" delete --force
}

[[ $$ == 1 ]] || die "only cluster.sh can run this"
mode=$1 image=${2:-} kubelet_flags=()
trap exit TERM HUP

# Until /proc is mounted afresh, it gives this process's pid as the machine sees it.
read -r pid _ </proc/self/stat
echo "$pid" >node-init.pid

private_mounts
trap delete_containers EXIT
if [[ $mode == --network ]]; then routed_network; else isolated_network; fi
busybox_image
cp ca.crt "$here/kubelet.yaml" /run/lab/

# A dead proxy makes any image pull fail at once, on this machine.
HTTPS_PROXY=http://127.0.0.1:9 HTTP_PROXY=http://127.0.0.1:9 NO_PROXY='' no_proxy='' \
  containerd --config "$here/containerd.toml" >containerd.log 2>&1 &
until [[ -S /run/containerd/containerd.sock ]]; do
  alive $! || exited containerd
  sleep 0.05
done
ctr --namespace k8s.io images import /run/lab/image.tar
[[ -z $image ]] || ctr --namespace k8s.io images import "$image"

# A real node restarts its kubelet too. A busy port does not count as a death. The cause of one is printed, because the
# end of its log has only stack traces.
deaths=0
while :; do
  kubelet --config /run/lab/kubelet.yaml --kubeconfig admin.kubeconfig --hostname-override localhost \
    --port "$(random_port)" "${kubelet_flags[@]}" >kubelet.log 2>&1 &
  wait $! || true
  if grep -q 'address already in use' kubelet.log; then continue; fi
  grep -E '^(F[0-9]{4} |panic:|fatal error:)' kubelet.log >&2 || true
  ((++deaths < 3)) || exited kubelet
done
