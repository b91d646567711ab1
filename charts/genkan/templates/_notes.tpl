{{/* What the user should know about the values, in paragraphs. */}}
{{- define "genkan.warnings" -}}
{{- $c := .Values.controller -}}
{{- with include "genkan.idleValues" . | trim }}

These values have no effect:
{{ indent 2 . }}
{{- end }}
{{- with .genkan.quotedFalse }}

These values are text, which counts as true, as it does in the ingress-nginx chart. To turn
one off, write false without quotes:
{{ join "\n" . | indent 2 }}
{{- end }}
{{- if $c.customTemplate.configMapName }}

controller.customTemplate: Genkan refuses a template written for ingress-nginx, and says so
in its log. Begin yours from the output of `genkan template`.
{{- end }}
{{- if and .Values.rbac.scope $c.scope.namespace (ne $c.scope.namespace (include "genkan.namespace" .)) }}

rbac.scope: the chart grants nothing in {{ $c.scope.namespace }}. Bind a Role there to Genkan's ServiceAccount.
{{- end }}
{{- include "genkan.http3Warnings" . }}
{{- if $c.watcher.enabled }}{{ include "genkan.watcherWarnings" . }}{{ end }}
{{- if .Values.gateway.enabled }}{{ include "genkan.gatewayWarnings" . }}{{ end }}
{{- end }}

{{/* A line for each value that is set but that this chart does not have. */}}
{{- define "genkan.unknownValues" -}}
{{- $reasons := dict
  "controller.image.chroot" "no text from an Ingress reaches nginx.conf, so Genkan has no chroot image"
  "controller.image.digestChroot" "Genkan has no chroot image"
  "controller.enableMimalloc" "Genkan's NGINX uses Debian's allocator"
  "controller.extraModules" "modules built for ingress-nginx do not load into Debian's NGINX"
  "controller.opentelemetry" "tracing is built in; switch it on in controller.config"
  "controller.admissionWebhooks.patch.image" "the certificate Jobs run Genkan's own image" -}}
{{- range sortAlpha .genkan.unknown }}
{{ . }}: {{ get $reasons . | default "this chart has no such value" }}.
{{- end }}
{{- end }}

{{/* A line for each value that is set and has no effect. */}}
{{- define "genkan.idleValues" -}}
{{- $c := .Values.controller -}}
{{- $image := include "genkan.resolvedImage" . | fromYaml -}}
{{- range $image.ignored }}
controller.image.{{ . }}: {{ get $c.image . }} is ingress-nginx's; the pods run {{ $image.reference }}.
{{- end }}
{{- include "genkan.unknownValues" . }}
{{- if and $c.service.internal.enabled (not $c.service.internal.annotations) }}
controller.service.internal.enabled: without annotations that make it internal the load balancer would be public, so none is made.
{{- end }}
{{- range $name := list "serviceMonitor" "prometheusRule" }}
{{- if and (get $c.metrics $name).enabled (not $c.metrics.enabled) }}
controller.metrics.{{ $name }}.enabled: it needs controller.metrics.enabled.
{{- end }}
{{- end }}
{{- if eq $c.kind "DaemonSet" }}
{{- range $name, $set := dict "replicaCount" (gt (int $c.replicaCount) 1) "autoscaling.enabled" $c.autoscaling.enabled "keda.enabled" $c.keda.enabled }}
{{- if $set }}
controller.{{ $name }}: a DaemonSet runs one pod on each node.
{{- end }}
{{- end }}
{{- else if and $c.autoscaling.enabled $c.keda.enabled }}
controller.autoscaling.enabled and controller.keda.enabled: with both set, neither applies; choose one.
{{- end }}
{{- if and $c.http3.enabled (eq (toString (get $c.config "use-proxy-protocol")) "true") }}
controller.http3.enabled: QUIC cannot carry the PROXY protocol, which controller.config turns on.
{{- else if and $c.http3.enabled $c.service.enabled $c.service.external.enabled $c.service.enableHttps (not (include "genkan.leadsToHTTPS" (list . $c.service))) }}
controller.http3.enabled: the Service gets no UDP port, as controller.service.targetPorts.https does not lead to NGINX's HTTPS port.
{{- end }}
{{- if and $c.scope.enabled $c.scope.namespaceSelector }}
controller.scope.namespaceSelector: controller.scope.enabled limits Genkan to one namespace.
{{- end }}
{{- if and $c.scope.namespace (not $c.scope.enabled) }}
controller.scope.namespace: it needs controller.scope.enabled.
{{- end }}
{{- if not $c.enableAnnotationValidations }}
controller.enableAnnotationValidations: annotations are always validated.
{{- end }}
{{- if and $c.reportNodeInternalIp (not $c.hostNetwork) }}
controller.reportNodeInternalIp: it needs controller.hostNetwork.
{{- end }}
{{- range $path, $value := dict "service.trafficDistribution" $c.service.trafficDistribution "service.internal.trafficDistribution" $c.service.internal.trafficDistribution "resizePolicy" $c.resizePolicy }}
{{- if and $value (not (include "genkan.clusterKnows" (list $ (splitList "." $path | last)))) }}
controller.{{ $path }}: Kubernetes {{ $.Capabilities.KubeVersion.Version }} has no such field.
{{- end }}
{{- end }}
{{- range $name, $value := $c.watcher }}
{{- if and $value (not $c.watcher.enabled) (has (print "controller.watcher." $name) $.genkan.changed) }}
controller.watcher.{{ $name }}: it needs controller.watcher.enabled.
{{- end }}
{{- end }}
{{- range $name, $value := .Values.gateway }}
{{- if and $value (not $.Values.gateway.enabled) (has (print "gateway." $name) $.genkan.changed) }}
gateway.{{ $name }}: it needs gateway.enabled.
{{- end }}
{{- end }}
{{- if and .Values.gateway.enabled .Values.gateway.parameters (not (include "genkan.gateway" . | fromYaml).dedicatedClassName) }}
gateway.parameters: it needs gateway.dedicatedClassName.
{{- end }}
{{- if and $c.customTemplate.configMapKey (not $c.customTemplate.configMapName) }}
controller.customTemplate.configMapKey: it needs controller.customTemplate.configMapName.
{{- end }}
{{- end }}
