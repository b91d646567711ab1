apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
# Nothing answers here, but pods get the resolv.conf of a real cluster.
clusterDNS: [10.96.0.10]
clusterDomain: cluster.local
resolvConf: ""
# The rest keeps the kubelet from managing, or judging, the machine around it.
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: 20000
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 0%}
volumePluginDir: /run/volume-plugins
# Pods have no cgroups of their own here, and the kubelet panics when it tries to resize one.
featureGates: {InPlacePodVerticalScaling: false}
