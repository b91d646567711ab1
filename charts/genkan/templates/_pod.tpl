{{/* The controller's flags, as a map. */}}
{{- define "genkan.controllerFlags" -}}
{{- $c := .Values.controller -}}
{{- $here := "$(POD_NAMESPACE)" -}}
{{- $name := include "genkan.controllerName" . -}}
{{- $flags := dict
  "configmap" (print ($c.configMapNamespace | default $here) "/" $name)
  "controller-class" $c.ingressClassResource.controllerValue
  "ingress-class" $c.ingressClass
  "ingress-class-by-name" $c.ingressClassByName
  "watch-ingress-without-class" $c.watchIngressWithoutClass
  "election-id" (include "genkan.leaseName" .)
  "election-ttl" $c.electionTTL
  "disable-leader-election" $c.disableLeaderElection
  "enable-metrics" (and $c.metrics.enabled (not (has "controller.metrics.enabled" .genkan.quotedFalse)))
  "enable-http3" $c.http3.enabled
  "enable-topology-aware-routing" $c.enableTopologyAwareRouting
  "report-node-internal-ip-address" (and $c.hostNetwork $c.reportNodeInternalIp)
  "maxmind-license-key" $c.maxmindLicenseKey
  "healthz-host" $c.healthCheckHost
  "shutdown-grace-period" $c.shutdownGracePeriod -}}

{{- if ne $c.healthCheckPath "/healthz" }}{{ $_ := set $flags "health-check-path" $c.healthCheckPath }}{{ end -}}
{{- if $c.customTemplate.configMapName }}{{ $_ := set $flags "template" "/etc/genkan/template/nginx.tmpl" }}{{ end -}}

{{- if $c.scope.enabled -}}
  {{- $_ := $c.scope.namespace | default $here | set $flags "watch-namespace" -}}
{{- else -}}
  {{- $_ := set $flags "watch-namespace-selector" $c.scope.namespaceSelector -}}
{{- end -}}
{{- if and $c.publishService.enabled $c.service.enabled (or $c.service.external.enabled $c.service.internal.enabled) -}}
  {{- $service := include "genkan.publishedService" . -}}
  {{- $_ := not $c.service.external.enabled | ternary "-internal" "" | print $service | set $flags "publish-service" -}}
{{- end -}}
{{- with include "genkan.gateway" . | fromYaml -}}
  {{- $_ := dict "enable-gateway-api" true "gateway-controller-name" .controllerName "gateway-ports" (.ports | default "20000-20999") | merge $flags -}}
{{- end -}}
{{- if .Values.defaultBackend.enabled -}}
  {{- $_ := include "genkan.backendName" . | print $here "/" | set $flags "default-backend-service" -}}
{{- end -}}
{{- range $protocol := list "tcp" "udp" -}}
  {{- if get $.Values $protocol -}}
    {{- $namespace := (get $c $protocol).configMapNamespace | default $here -}}
    {{- $_ := print $namespace "/" (include "genkan.fullname" $) "-" $protocol | set $flags (print $protocol "-services-configmap") -}}
  {{- end -}}
{{- end -}}
{{- if $c.admissionWebhooks.enabled -}}
  {{- $_ := set $flags "validating-webhook" (print ":" $c.admissionWebhooks.port) -}}
  {{- $_ := set $flags "validating-webhook-certificate" $c.admissionWebhooks.certificate -}}
  {{- $_ := set $flags "validating-webhook-key" $c.admissionWebhooks.key -}}
{{- end -}}

{{- range $flag, $value := $flags }}{{ if not $value }}{{ $_ := unset $flags $flag }}{{ end }}{{ end -}}
{{- range $flag, $value := $c.extraArgs }}{{ $_ := set $flags $flag $value }}{{ end -}}
{{- toYaml $flags -}}
{{- end }}

{{/* Takes (list $ ROLE), where the role counts only with a watcher. */}}
{{- define "genkan.controllerArgs" -}}
{{- $needValues := (first .).Files.Get "files/flags-with-values.txt" | splitList "\n" -}}
{{- $flags := first . | include "genkan.controllerFlags" | fromYaml -}}
{{- if (first .).Values.controller.watcher.enabled -}}
  {{- $_ := dict "role" (last .) "watcher-socket" "/run/genkan/watcher.sock" | merge $flags -}}
{{- end -}}
{{- prepend $needValues $flags | include "genkan.flags" -}}
{{- end }}

{{/* Takes the user's variables. */}}
{{- define "genkan.env" -}}
- {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
- {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
{{- with . }}{{ toYaml . | nindent 0 }}{{ end }}
{{- end }}

{{/* The ports of the tcp and udp values, as a list of name, protocol and port. */}}
{{- define "genkan.streamPorts" -}}
{{- $ports := list -}}
{{- range $protocol := list "tcp" "udp" -}}
  {{- range $port, $target := get $.Values $protocol -}}
    {{- $name := list $.Values.portNamePrefix $port $protocol | compact | join "-" -}}
    {{- if not (kindIs "invalid" $target) }}{{ $ports = dict "name" $name "protocol" (upper $protocol) "port" (int $port) | append $ports }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- toYaml $ports -}}
{{- end }}

{{/* Takes (list $ WITH-THE-WEBHOOK). */}}
{{- define "genkan.containerPorts" -}}
{{- $c := (first .).Values.controller -}}
{{- range $name, $port := $c.containerPort }}
- {name: {{ $name }}, protocol: TCP, containerPort: {{ $port }}
  {{- if $c.hostPort.enabled }}, hostPort: {{ get $c.hostPort.ports $name | default $port }}{{ end }}}
{{- end }}
{{- with and (first . | include "genkan.hasHTTP3Ports") $c.containerPort.https }}
- {name: http3, protocol: UDP, containerPort: {{ . }}
  {{- if $c.hostPort.enabled }}, hostPort: {{ $c.hostPort.ports.https | default . }}{{ end }}}
{{- end }}
{{- if $c.metrics.enabled }}
- {name: {{ $c.metrics.portName }}, protocol: TCP, containerPort: {{ $c.metrics.port }}}
{{- end }}
{{- if and $c.admissionWebhooks.enabled (last .) }}
- {name: webhook, protocol: TCP, containerPort: {{ $c.admissionWebhooks.port }}}
{{- end }}
{{- range first . | include "genkan.streamPorts" | fromYamlArray }}
- {name: {{ .name }}, protocol: {{ .protocol }}, containerPort: {{ .port }}
  {{- if $c.hostPort.enabled }}, hostPort: {{ .port }}{{ end }}}
{{- end }}
{{- end }}

{{/* The pod's volumes, and the mounts of controller and watcher. A mount of the user's replaces the chart's on the same path. */}}
{{- define "genkan.storage" -}}
{{- $c := .Values.controller -}}
{{- $own := dict "/tmp" (dict "name" "genkan-runtime" "emptyDir" dict) -}}
{{- $credentials := $c.watcher.enabled | ternary dict $own -}}
{{- if $c.admissionWebhooks.enabled -}}
  {{- $secret := dict "secretName" (include "genkan.webhookName" .) -}}
  {{- if $c.admissionWebhooks.certManager.enabled -}}
    {{- $_ := list (dict "key" "tls.crt" "path" "cert") (dict "key" "tls.key" "path" "key") | set $secret "items" -}}
  {{- end -}}
  {{- $_ := dict "name" "webhook-cert" "secret" $secret | set $credentials "/usr/local/certificates" -}}
{{- end -}}
{{- if pick (include "genkan.controllerFlags" . | fromYaml) "maxmind-license-key" "maxmind-mirror" -}}
  {{- $_ := dict "name" "genkan-geoip" "emptyDir" dict | set $own "/etc/ingress-controller/geoip" -}}
{{- end -}}
{{- with $c.customTemplate.configMapName -}}
  {{- $items := dict "key" ($c.customTemplate.configMapKey | default "nginx.tmpl") "path" "nginx.tmpl" | list -}}
  {{- $_ := dict "name" "genkan-template" "configMap" (dict "name" . "items" $items) | set $own "/etc/genkan/template" -}}
{{- end -}}

{{- $containers := dict "controller" (list $own $c.extraVolumeMounts) -}}
{{- if $c.watcher.enabled -}}
  {{- $socket := dict "name" "genkan-socket" "emptyDir" dict -}}
  {{- range list $own $credentials }}{{ $_ := set . "/run/genkan" $socket }}{{ end -}}
  {{- /* The watcher can do without the token only if it has a kubeconfig. */ -}}
  {{- if not (and $c.extraArgs.kubeconfig (eq (toString .Values.serviceAccount.automountServiceAccountToken) "false")) -}}
    {{- $_ := include "genkan.tokenVolume" . | fromYaml | set $credentials "/var/run/secrets/kubernetes.io/serviceaccount" -}}
  {{- end -}}
  {{- $_ := list $credentials $c.watcher.extraVolumeMounts | set $containers "watcher" -}}
{{- end -}}

{{- $volumes := $c.extraVolumes -}}
{{- $mountsOf := dict -}}
{{- range $container, $both := $containers -}}
  {{- $mounts := last $both -}}
  {{- range $mounts }}{{ $_ := clean .mountPath | unset (first $both) }}{{ end -}}
  {{- range $path, $volume := first $both -}}
    {{- if not (has $volume $volumes) }}{{ $volumes = append $volumes $volume }}{{ end -}}
    {{- /* Connecting to a socket needs no right to write its folder, and without that right NGINX cannot replace it. */ -}}
    {{- $readOnly := or (not (hasKey $volume "emptyDir")) (and (eq $volume.name "genkan-socket") (eq $container "controller")) -}}
    {{- $mounts = dict "name" $volume.name "mountPath" $path "readOnly" $readOnly | append $mounts -}}
  {{- end -}}
  {{- $_ := set $mountsOf $container $mounts -}}
{{- end -}}
{{- dict "volumes" $volumes "mounts" $mountsOf | toYaml -}}
{{- end }}

{{/* A container's security context. Takes (list WORKLOAD-VALUES ADDED-CAPABILITIES...). */}}
{{- define "genkan.securityContext" -}}
{{- $context := pick (first .).image "runAsNonRoot" "runAsUser" "runAsGroup" "allowPrivilegeEscalation" "readOnlyRootFilesystem" -}}
{{- with (first .).image.seccompProfile }}{{ $_ := set $context "seccompProfile" . }}{{ end -}}
{{- $_ := dict "drop" (list "ALL") | set $context "capabilities" -}}
{{- with rest . }}{{ $_ := set $context.capabilities "add" . }}{{ end -}}
{{- (first .).containerSecurityContext | default $context | toYaml -}}
{{- end }}

{{/* Where a pod runs and how it pulls, indented for a pod template's spec. Takes (list $ WORKLOAD-VALUES). */}}
{{- define "genkan.placement" -}}
{{- $root := first . -}}
{{- $fields := pick (last .) "nodeSelector" "tolerations" "priorityClassName" "runtimeClassName" -}}
{{- $_ := set $fields "imagePullSecrets" $root.Values.imagePullSecrets -}}
{{- $templated := pick (last .) "affinity" "topologySpreadConstraints" "hostAliases" -}}
{{- include "genkan.optional" (list 6 $fields) -}}
{{- include "genkan.optional" (list 6 $templated) | list $root | include "genkan.template" -}}
{{- end }}
