# shellcheck shell=bash
# The network of `cluster.sh --network`. Each pod has a link to the node, which routes between them. kube-proxy
# carries Services, and dnsmasq answers for the names in /etc/hosts. No link leads out of the network namespace.

# These are read by the scripts that source this one.
# shellcheck disable=SC2034
node_address=10.240.0.1 pod_range=10.244.0.0/24 kubernetes_service_address=10.96.0.1

# Addresses, routes and firewall rules are changed from here on, and they must never be the machine's own.
require_empty_network_namespace() {
  if [[ /proc/self/ns/net -ef /proc/1/ns/net ]] || ip -oneline link show up | grep -v '^1: lo:' >/dev/null; then
    die "--network needs a network namespace of its own: run it under \`unshare --net\`"
  fi
}

set_up_network() {
  ip link set lo up
  ip address replace $node_address/32 dev lo
  # kube-proxy rewrites a Service's address only in packets that have a route. This one ends here for all others.
  ip route replace default dev lo src $node_address
  echo 1 >/proc/sys/net/ipv4/ip_forward
}

start_network_services() {
  # The zeros leave alone the limits of connection tracking, some of which belong to the whole machine.
  spawn kube-proxy kube-proxy --kubeconfig admin.kubeconfig --hostname-override localhost --proxy-mode nftables \
    --cluster-cidr $pod_range --oom-score-adj 0 --conntrack-max-per-core 0 \
    --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
  # --no-daemon also keeps its user, without which the kernel would not end it with this script.
  spawn dnsmasq dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --local=/#/ --bind-interfaces \
    --listen-address $node_address
}

kubernetes_service_answers() {
  curl -q --silent --fail --max-time 1 --noproxy '*' --cacert ca.crt https://$kubernetes_service_address/readyz
}
