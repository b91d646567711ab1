# The keys are those of the ingress-nginx chart, so its values files work here.
# A key with a comment on its line is a setting; any other is a group of settings.
# `make generate-deploy` derives values.schema.json, files/defaults.yaml and docs/chart.md from this file.

nameOverride: "" # Base of object names and of the name label. Empty means `ingress-nginx`, which an upgrade in place needs.
fullnameOverride: "" # Prefix of object names. Empty means the release name, plus the base unless it contains it.
namespaceOverride: "" # Namespace of the objects, if not the release's.
commonLabels: {} # Labels for every object.
imagePullSecrets: [] # Pull Secrets for every pod.
revisionHistoryLimit: 10 # Old revisions that a workload keeps.
tcp: {} # TCP services, as `PORT: namespace/service:port`. Templated.
udp: {} # UDP services, likewise.
portNamePrefix: "" # Prefix for the names of those ports.
dhParam: "" # Diffie-Hellman parameters: PEM, encoded as base64.
defaultsFrom: genkan # Leave as it is. Its absence gives away `helm upgrade --reuse-values` over ingress-nginx.
global: # Values shared with parent charts. Only `image.registry` is read: the registry of images that name none.
  image:
    registry: ""

gateway:
  enabled: false # Serve Gateway API too. Adds the flag, the permissions, the two classes and the webhook's rules.
  controllerName: genkan.io/gateway # `spec.controllerName` of the classes. Each release in a cluster needs its own.
  className: genkan # Class whose Gateways share the address that Ingresses have. Empty makes none.
  dedicatedClassName: genkan-dedicated # Class whose Gateways each get a Service. Empty makes none, and grants no right to write Services.
  parameters: {} # That class's parameters, such as `type: ClusterIP`. See gateway-addresses.md.
  ports: 20000-20999 # Ports that NGINX opens for those Services.

rbac:
  create: true # Create roles and bindings for the controller.
  scope: false # Grant rights in the release's namespace only. Needs `controller.scope.enabled`.
  minimal: false # Leave out the reads that only ingress-nginx's pods use. Set it once none are left.

serviceAccount:
  create: true # Create the controller's ServiceAccount.
  name: "" # Its name, if not the default.
  annotations: {} # Its annotations.
  automountServiceAccountToken: true # Mount its token in the pods. With `controller.watcher.enabled` only the watcher gets it, and false counts only beside a `kubeconfig` flag.

controller:
  name: controller # Suffix of the controller's object names.
  containerName: controller # Name of its container.
  kind: Deployment # `Deployment` or `DaemonSet`.
  replicaCount: 1 # Pods of the Deployment. Use 2 or more in production.
  labels: {} # Labels of the pods, and of most of the controller's objects.
  annotations: {} # Annotations of the workload.
  updateStrategy: {} # The workload's rolling-update strategy.
  minReadySeconds: 0 # How long a new pod must be ready before the rollout goes on.
  progressDeadlineSeconds: 0 # When a stalled rollout counts as failed; 0 keeps Kubernetes' default.
  minAvailable: 1 # For the PodDisruptionBudget, which exists with more than one replica.
  maxUnavailable: null # Replaces `minAvailable`.
  unhealthyPodEvictionPolicy: "" # For the PodDisruptionBudget.

  config: {} # The controller's ConfigMap. Templated.
  configAnnotations: {} # Its annotations.
  configMapNamespace: "" # Namespace to read it from, if you keep a copy of your own there.
  allowSnippetAnnotations: false # Sets `allow-snippet-annotations` in the ConfigMap.
  addHeaders: {} # Headers added to every response.
  proxySetHeaders: {} # Headers added to every request to a backend.
  extraArgs: {} # Flags without their dashes, as `name: value`. They replace the chart's own.
  ingressClass: nginx # Value of the legacy `kubernetes.io/ingress.class` annotation to serve.
  ingressClassByName: false # Also serve the IngressClass of that name, whatever its controller.
  watchIngressWithoutClass: false # Serve Ingresses that have no class.
  electionID: "" # Name of the leader's Lease, if not the default.
  electionTTL: "" # How long the Lease lasts, such as `30s`.
  disableLeaderElection: false # Elect no leader.
  enableAnnotationValidations: true # False has no effect: annotations are always validated.
  enableTopologyAwareRouting: false # Follow the zone hints of EndpointSlices.
  reportNodeInternalIp: false # With `hostNetwork`, write the nodes' internal addresses into Ingress status.
  maxmindLicenseKey: "" # Download the GeoIP2 databases with this key when a pod starts.
  healthCheckPath: /healthz # Path of the readiness check; change `readinessProbe` with it.
  healthCheckHost: "" # Address that the health and metrics port binds.
  shutdownGracePeriod: 10 # Seconds that a stopping pod goes on accepting, while load balancers drop it.
  terminationGracePeriodSeconds: 300 # Seconds until a stopping pod is killed, draining included.

  extraEnvs: [] # More environment variables.
  extraVolumes: [] # More volumes.
  extraVolumeMounts: [] # More mounts in the controller's container.
  extraContainers: [] # Sidecars.
  extraInitContainers: [] # Init containers. Templated.
  podLabels: {} # Labels of the pods.
  podAnnotations: {} # Annotations of the pods.
  podSecurityContext: {} # The pod's security context.
  containerSecurityContext: {} # Replaces the security context that `image` describes.
  sysctls: {} # Kernel settings for the pod, as `name: value`.
  lifecycle: {} # Container hooks. None is needed: SIGTERM drains.
  resizePolicy: [] # The container's resize policy.
  shareProcessNamespace: false # Share processes between the pod's containers. Refused with `watcher.enabled`.
  hostNetwork: false # Use the node's network.
  hostname: "" # The pod's host name.
  hostAliases: [] # Lines for `/etc/hosts`. Templated.
  dnsPolicy: ClusterFirst # Use `ClusterFirstWithHostNet` with `hostNetwork`.
  dnsConfig: {} # The pod's resolver settings.
  priorityClassName: "" # Priority class.
  runtimeClassName: "" # Runtime class.
  tolerations: [] # Tolerations.
  affinity: {} # Affinity. Templated.
  topologySpreadConstraints: [] # Spread constraints. Templated.
  nodeSelector: # Node labels.
    kubernetes.io/os: linux
  resources: # Requests and limits. A CPU limit also sets the number of NGINX workers.
    requests: {cpu: 100m, memory: 90Mi}
  startupProbe: {} # Startup probe.
  livenessProbe: # Liveness probe.
    httpGet: {path: /livez, port: 10254}
    initialDelaySeconds: 10
    timeoutSeconds: 3
    failureThreshold: 5
  readinessProbe: # Readiness probe. It passes once every Ingress is served.
    httpGet: {path: /healthz, port: 10254}
    periodSeconds: 3
    timeoutSeconds: 3

  image:
    registry: "" # Empty means `global.image.registry`, else `ghcr.io`.
    image: genkan-ingress/genkan # Path in that registry.
    repository: "" # Registry and path in one; replaces both.
    tag: "" # Empty means the chart's `appVersion`.
    digest: "" # Pins the image.
    pullPolicy: IfNotPresent # Pull policy.
    runAsNonRoot: true # For the container's security context.
    runAsUser: 101 # Likewise.
    runAsGroup: 82 # Likewise.
    allowPrivilegeEscalation: false # Likewise.
    readOnlyRootFilesystem: true # Likewise.
    seccompProfile: {type: RuntimeDefault} # Likewise.

  watcher:
    enabled: false # Watch the cluster from a second container, so that NGINX's has no ServiceAccount token.
    containerName: watcher # Its name.
    extraEnvs: [] # Its environment variables, on top of `controller.extraEnvs`.
    extraVolumeMounts: [] # Its mounts of `controller.extraVolumes`, such as a kubeconfig or your own webhook certificate.
    securityContext: {} # Fields that replace those of its security context: the controller's, with no capabilities and a read-only root.
    resources: # Its requests and limits. Leave a memory limit plenty of room: a pod is not ready while this container is down.
      requests: {cpu: 50m, memory: 64Mi}

  containerPort: {http: 80, https: 443} # Named ports of the container. To move NGINX, also set `http-port` and `https-port` in `extraArgs`.
  hostPort:
    enabled: false # Publish the container's ports on the node.
    ports: {http: 80, https: 443} # The node's ports, by name.
  http3:
    enabled: false # Also serve HTTP/3: wherever HTTPS has a TCP port, it gets the UDP port of the same number. [Read this](http3.md#on-an-existing-release) before you change it on an existing release.

  ingressClassResource:
    enabled: true # Create the IngressClass.
    name: nginx # Its name.
    controllerValue: k8s.io/ingress-nginx # Its `spec.controller`; Genkan serves every class with this value.
    default: false # Make it the cluster's default class.
    annotations: {} # Its annotations.
    parameters: {} # Its `spec.parameters`.
    aliases: [] # Names of more classes with the same controller.

  scope:
    enabled: false # Watch one namespace.
    namespace: "" # That namespace, if not the release's.
    namespaceSelector: "" # Otherwise, watch the namespaces with these labels.

  publishService:
    enabled: true # Write the Service's address into Ingress status, not the nodes'.
    pathOverride: "" # Another Service for that, as `namespace/name`.

  customTemplate:
    configMapName: "" # ConfigMap with your own `nginx.tmpl`, begun from `genkan template`.
    configMapKey: "" # Its key, if not `nginx.tmpl`.

  tcp:
    configMapNamespace: "" # Namespace to read the TCP ConfigMap from, if you keep a copy of your own there.
    annotations: {} # Annotations of that ConfigMap.
  udp:
    configMapNamespace: "" # Namespace to read the UDP ConfigMap from, if you keep a copy of your own there.
    annotations: {} # Annotations of that ConfigMap.

  networkPolicy:
    enabled: false # Admit traffic to the controller's ports only.

  autoscaling:
    enabled: false # Create a HorizontalPodAutoscaler.
    annotations: {} # Its annotations.
    minReplicas: 1 # Fewest pods.
    maxReplicas: 11 # Most pods.
    targetCPUUtilizationPercentage: 50 # CPU target; null for none.
    targetMemoryUtilizationPercentage: 50 # Memory target; null for none.
    behavior: {} # Scaling behaviour.
  autoscalingTemplate: [] # More metrics for the HorizontalPodAutoscaler.

  keda:
    enabled: false # Create a KEDA ScaledObject instead.
    apiVersion: keda.sh/v1alpha1 # Its API version.
    minReplicas: 1 # Fewest pods.
    maxReplicas: 11 # Most pods.
    pollingInterval: 30 # Seconds between checks.
    cooldownPeriod: 300 # Seconds before scaling to zero.
    restoreToOriginalReplicaCount: false # Restore the count when the object is deleted.
    triggers: [] # Triggers.
    fallback: {} # What to do when triggers fail. `failureThreshold` is 3 and `replicas` is `maxReplicas`, unless you set them.
    behavior: {} # Scaling behaviour.
    scaledObject:
      annotations: {} # Its annotations.

  service:
    enabled: true # Create the Services for traffic.
    type: LoadBalancer # Service type.
    annotations: {} # Annotations of the external Service. Templated.
    labels: {} # Labels of both Services.
    enableHttp: true # Offer the HTTP port.
    enableHttps: true # Offer the HTTPS port.
    appProtocol: true # State `appProtocol` on those two.
    ports: {http: 80, https: 443} # The Service's ports.
    targetPorts: {http: http, https: https} # The container ports behind them.
    nodePorts: {http: "", https: "", tcp: {}, udp: {}} # Fixed node ports; `tcp` and `udp` map port to node port.
    ipFamilyPolicy: SingleStack # As in a Service's spec.
    ipFamilies: [IPv4] # Likewise.
    clusterIP: "" # Likewise.
    clusterIPs: [] # Likewise.
    externalIPs: [] # Likewise.
    externalTrafficPolicy: "" # Likewise. `Local` keeps clients' addresses.
    healthCheckNodePort: 0 # Likewise.
    loadBalancerIP: "" # Likewise.
    loadBalancerClass: "" # Likewise.
    loadBalancerSourceRanges: [] # Likewise.
    allocateLoadBalancerNodePorts: null # Likewise.
    sessionAffinity: "" # Likewise.
    trafficDistribution: "" # Likewise.
    external:
      enabled: true # Create the external Service.
      labels: {} # Its labels.
    internal:
      enabled: false # Create a second Service, for an internal load balancer. Needs `annotations`.
      annotations: {} # The annotations that tell your cloud to keep it internal. Templated.
      labels: {} # Its labels.
      type: "" # Its type, if not the external Service's.
      ports: {} # Its ports, if not the external Service's.
      targetPorts: {} # Its target ports, likewise.
      appProtocol: true # State `appProtocol` on its HTTP and HTTPS ports.
      nodePorts: {http: "", https: "", tcp: {}, udp: {}} # Its fixed node ports.
      ipFamilyPolicy: SingleStack # As in a Service's spec.
      ipFamilies: [IPv4] # Likewise.
      clusterIP: "" # Likewise.
      clusterIPs: [] # Likewise.
      externalIPs: [] # Likewise.
      externalTrafficPolicy: "" # Likewise.
      healthCheckNodePort: 0 # Likewise.
      loadBalancerIP: "" # Likewise.
      loadBalancerClass: "" # Likewise.
      loadBalancerSourceRanges: [] # Likewise.
      allocateLoadBalancerNodePorts: null # Likewise.
      sessionAffinity: "" # Likewise.
      trafficDistribution: "" # Likewise.

  metrics:
    enabled: false # Collect request metrics and name their port.
    port: 10254 # That port. To move it, also set `healthz-port` in `extraArgs`, and the probes.
    portName: metrics # Its name.
    service:
      enabled: true # Create a Service for it.
      annotations: {} # Its annotations.
      labels: {} # Its labels.
      servicePort: 10254 # Its port.
      nodePort: "" # Its node port.
      type: ClusterIP # As in a Service's spec.
      clusterIP: "" # Likewise.
      externalIPs: [] # Likewise.
      externalTrafficPolicy: "" # Likewise.
      loadBalancerIP: "" # Likewise.
      loadBalancerSourceRanges: [] # Likewise.
    serviceMonitor:
      enabled: false # Create a ServiceMonitor for the Prometheus Operator.
      namespace: "" # Its namespace, if not the release's.
      additionalLabels: {} # Its labels.
      annotations: {} # Its annotations.
      scrapeInterval: 30s # Time between scrapes.
      scrapeTimeout: "" # As in a ServiceMonitor.
      namespaceSelector: {} # Likewise.
      honorLabels: false # Likewise.
      jobLabel: "" # Likewise.
      targetLabels: [] # Likewise.
      relabelings: [] # Likewise.
      metricRelabelings: [] # Likewise.
      labelLimit: 0 # Likewise.
      labelNameLengthLimit: 0 # Likewise.
      labelValueLengthLimit: 0 # Likewise.
      sampleLimit: 0 # Likewise.
      targetLimit: 0 # Likewise.
    prometheusRule:
      enabled: false # Create a PrometheusRule.
      namespace: "" # Its namespace, if not the release's.
      additionalLabels: {} # Its labels.
      annotations: {} # Its annotations.
      rules: [] # Its rules.
      defaultRules: false # Add Genkan's own alerts. They cover every replica that Prometheus scrapes, so set this in one release only.

  admissionWebhooks:
    enabled: true # Refuse broken Ingresses when they are applied.
    name: admission # Suffix of the webhook's object names.
    labels: {} # Labels of the ValidatingWebhookConfiguration.
    annotations: {} # Annotations of that configuration and of the certificate Jobs.
    failurePolicy: Fail # `Fail` or `Ignore`, for when no pod answers.
    timeoutSeconds: 0 # How long the API server waits; 0 keeps its default.
    namespaceSelector: {} # Check only Ingresses in these namespaces.
    objectSelector: {} # Check only Ingresses with these labels.
    port: 8443 # The container's port, 1024 or above.
    certificate: /usr/local/certificates/cert # Certificate file; the Secret is mounted on this folder.
    key: /usr/local/certificates/key # Key file.
    extraEnvs: [] # Environment variables for the certificate Jobs.
    service:
      annotations: {} # Annotations of the webhook's Service.
      servicePort: 443 # Its port.
      type: ClusterIP # As in a Service's spec.
      clusterIP: "" # Likewise.
      externalIPs: [] # Likewise.
      loadBalancerIP: "" # Likewise.
      loadBalancerSourceRanges: [] # Likewise.
    certManager:
      enabled: false # Get the certificate from cert-manager, not from Jobs.
      issuerRef: {} # Your issuer. Without one the chart makes a CA.
      rootCert:
        duration: "" # Lifetime of that CA; empty means five years.
        revisionHistoryLimit: 0 # As in a Certificate.
      admissionCert:
        duration: "" # Lifetime of the certificate; empty means one year.
        revisionHistoryLimit: 0 # As in a Certificate.
    patch:
      enabled: true # Run the Jobs, on Genkan's image, that issue the certificate and publish its CA.
      labels: {} # Labels of the Jobs, their pods and their roles.
      podAnnotations: {} # Annotations of their pods.
      securityContext: {} # Their pods' security context.
      priorityClassName: "" # Priority class.
      runtimeClassName: "" # Runtime class.
      tolerations: [] # Tolerations.
      nodeSelector: # Node labels.
        kubernetes.io/os: linux
      networkPolicy:
        enabled: false # Let their pods reach the API server where egress is denied by default.
      rbac:
        create: true # Create their roles and bindings.
      serviceAccount:
        create: true # Create their ServiceAccount.
        name: "" # Its name, if not the default.
        automountServiceAccountToken: true # Mount its token.
    createSecretJob:
      name: create # Container name in the Job that runs before an install or upgrade.
      activeDeadlineSeconds: 0 # Its deadline; 0 for none.
      resources: {} # Its requests and limits.
      securityContext: {} # Merged over a restricted container security context.
      volumes: [] # Its volumes.
      volumeMounts: [] # Its mounts.
    patchWebhookJob:
      name: patch # Container name in the Job that runs afterwards.
      activeDeadlineSeconds: 0 # Its deadline; 0 for none.
      resources: {} # Its requests and limits.
      securityContext: {} # Merged over a restricted container security context.
      volumes: [] # Its volumes.
      volumeMounts: [] # Its mounts.

defaultBackend:
  enabled: false # Run a backend for requests that match no Ingress. Without one Genkan answers 404 itself.
  name: defaultbackend # Suffix of its object names.
  port: 8080 # Its container's port, which must answer `/healthz`.
  replicaCount: 1 # Pods.
  labels: {} # Labels of the Deployment and its pods.
  updateStrategy: {} # As for the controller.
  minReadySeconds: 0 # Likewise.
  minAvailable: 1 # Likewise.
  maxUnavailable: null # Likewise.
  unhealthyPodEvictionPolicy: "" # Likewise.
  extraArgs: {} # Likewise.
  extraEnvs: [] # Likewise.
  extraVolumes: [] # Likewise. Templated.
  extraVolumeMounts: [] # Likewise.
  podLabels: {} # Likewise.
  podAnnotations: {} # Likewise.
  podSecurityContext: {} # Likewise.
  containerSecurityContext: {} # Likewise.
  priorityClassName: "" # Likewise.
  runtimeClassName: "" # Likewise.
  tolerations: [] # Likewise.
  affinity: {} # Likewise.
  topologySpreadConstraints: [] # Likewise.
  resources: {} # Likewise.
  nodeSelector: # Likewise.
    kubernetes.io/os: linux
  livenessProbe: {initialDelaySeconds: 30, timeoutSeconds: 5} # Liveness probe.
  readinessProbe: {periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 6} # Readiness probe.
  extraConfigMaps: [] # ConfigMaps to create, each with `name`, `data` and optional `labels`.
  image:
    registry: "" # Empty means `global.image.registry`, else `registry.k8s.io`.
    image: defaultbackend-amd64 # Path in that registry.
    repository: "" # Registry and path in one; replaces both.
    tag: "1.5" # Tag.
    digest: "" # Pins the image.
    pullPolicy: IfNotPresent # Pull policy.
    runAsNonRoot: true # For the container's security context.
    runAsUser: 65534 # Likewise.
    runAsGroup: 65534 # Likewise.
    allowPrivilegeEscalation: false # Likewise.
    readOnlyRootFilesystem: true # Likewise.
    seccompProfile: {type: RuntimeDefault} # Likewise.
  serviceAccount:
    create: true # Create its ServiceAccount.
    name: "" # Its name, if not the default.
    automountServiceAccountToken: true # Mount its token.
  networkPolicy:
    enabled: false # Admit traffic to its port only, and none out.
  autoscaling:
    enabled: false # Create a HorizontalPodAutoscaler.
    annotations: {} # Its annotations.
    minReplicas: 1 # Fewest pods.
    maxReplicas: 2 # Most pods.
    targetCPUUtilizationPercentage: 50 # CPU target; null for none.
    targetMemoryUtilizationPercentage: 50 # Memory target; null for none.
  service:
    annotations: {} # Annotations of its Service.
    servicePort: 80 # Its port.
    type: ClusterIP # As in a Service's spec.
    clusterIP: "" # Likewise.
    clusterIPs: [] # Likewise.
    externalIPs: [] # Likewise.
    loadBalancerIP: "" # Likewise.
    loadBalancerSourceRanges: [] # Likewise.
