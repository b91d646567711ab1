commonLabels: {team: edge, tier: 1}
imagePullSecrets: [{name: pull}]
tcp: {5432: "{{ .Release.Namespace }}/postgres:5432"}
udp: {53: "kube-system/dns:53"}
portNamePrefix: l4
dhParam: ZGhwYXJhbQ==
serviceAccount: {annotations: {example.com/role: ingress}}
controller:
  allowSnippetAnnotations: true
  config: {keep-alive-requests: 1000000, use-gzip: true, server-name: "{{ .Release.Name }}", dropped: null}
  addHeaders: {X-Frame-Options: DENY}
  proxySetHeaders: {X-Edge: 1}
  extraArgs: {shutdown-grace-period: 30, enable-ssl-passthrough: "", profiling: false}
  extraEnvs: [{name: TZ, value: UTC}]
  extraVolumes: [{name: scratch, emptyDir: {medium: Memory}}]
  extraVolumeMounts: [{name: scratch, mountPath: /tmp/}]
  podAnnotations: {prometheus.io/scrape: true}
  podLabels: {app.kubernetes.io/name: cannot-replace-the-selector}
  sysctls: {net.core.somaxconn: 8192}
  lifecycle: {preStop: {exec: {command: [/wait-shutdown]}}}
  updateStrategy: {rollingUpdate: {maxUnavailable: 0}}
  maxUnavailable: 0
  topologySpreadConstraints:
    - topologyKey: topology.kubernetes.io/zone
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          app.kubernetes.io/name: '{{ include "ingress-nginx.name" . }}'
  customTemplate: {configMapName: template, configMapKey: mine}
  ingressClassResource:
    default: true
    aliases: [public]
    parameters: {apiGroup: example.com, kind: Settings, name: edge}
  networkPolicy: {enabled: true}
  autoscaling: {enabled: true, minReplicas: 2, targetMemoryUtilizationPercentage: null}
  service:
    annotations: {example.com/name: "{{ .Release.Name }}", example.com/cross-zone: true}
    externalTrafficPolicy: Local
    loadBalancerIP: 192.0.2.10
    loadBalancerSourceRanges: [198.51.100.0/24]
    allocateLoadBalancerNodePorts: false
    targetPorts: {https: http}
    nodePorts: {http: 30080, https: "30443", tcp: {5432: 30432}}
    internal:
      enabled: true
      annotations: {example.com/internal: true}
      ports: {http: 8080}
  metrics:
    enabled: true
    serviceMonitor: {enabled: true, namespace: monitoring, additionalLabels: {release: prometheus}, sampleLimit: 5000}
    prometheusRule:
      enabled: true
      rules: [{alert: Down, expr: up == 0, annotations: {summary: "{{ $labels.pod }} is down"}}]
  admissionWebhooks:
    timeoutSeconds: 5
    patch: {networkPolicy: {enabled: true}, tolerations: [{operator: Exists}]}
    createSecretJob: {securityContext: {runAsUser: 1000}}
defaultBackend:
  enabled: true
  networkPolicy: {enabled: true}
  autoscaling: {enabled: true, minReplicas: 2, maxReplicas: 4}
