rbac: {scope: true, minimal: true}
controller:
  scope: {enabled: true}
  electionID: shop-leader
  extraArgs: {update-status: false}
  ingressClassResource: {enabled: false}
  admissionWebhooks: {enabled: false}
  service: {type: ClusterIP, enableHttp: false, nodePorts: {https: 30443}}
  keda:
    enabled: true
    minReplicas: 2
    triggers: [{type: cpu, metricType: Utilization, metadata: {value: "60"}}]
