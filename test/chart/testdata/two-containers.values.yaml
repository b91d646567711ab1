controller:
  http3: {enabled: true}
  replicaCount: 2
  extraArgs: {default-ssl-certificate: $(TEAM)/wildcard}
  extraEnvs: [{name: GOGC, value: "50"}, {name: TEAM, value: edge}]
  extraVolumes: [{name: logs, emptyDir: {}}]
  extraVolumeMounts: [{name: logs, mountPath: /var/log/audit}]
  podAnnotations: {eks.amazonaws.com/skip-containers: mesh}
  customTemplate: {configMapName: template}
  networkPolicy: {enabled: true}
  admissionWebhooks: {certManager: {enabled: true}}
  watcher:
    enabled: true
    extraEnvs: [{name: GOGC, value: "100"}]
