controller:
  kind: DaemonSet
  hostNetwork: true
  dnsPolicy: ClusterFirstWithHostNet
  reportNodeInternalIp: true
  maxmindLicenseKey: example
  hostPort: {enabled: true}
  updateStrategy: {type: OnDelete}
  service: {enabled: false}
  admissionWebhooks:
    certManager: {enabled: true}
