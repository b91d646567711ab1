controller:
  kind: DaemonSet
  hostNetwork: true
  dnsPolicy: ClusterFirstWithHostNet
  reportNodeInternalIp: true
  hostPort: {enabled: true}
  updateStrategy: {type: OnDelete}
  service: {enabled: false}
  admissionWebhooks:
    certManager: {enabled: true}
