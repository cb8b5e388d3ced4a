apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: 127.0.0.1
healthzPort: 0
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: /run/lab/volume-plugins
authentication: {x509: {clientCAFile: /run/lab/ca.crt}}
# The node is a guest: it leaves the machine's cgroups, firewall and disk alone.
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
makeIPTablesUtilChains: false
oomScoreAdj: 0
resolvConf: ""
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: "0%"}
