{{/* --reuse-values replaces this chart's defaults with the old chart's, its image among them. */}}
{{- define "genkan.refuseReusedValues" -}}
{{- if not .Values.defaultsFrom -}}
{{- fail "--reuse-values would keep the defaults of the ingress-nginx chart, its image among them. Use --reset-then-reuse-values, which keeps only the values that you set, or pass your values file with -f." -}}
{{- end -}}
{{- end }}

{{/*
A line for each value that is set but that this chart does not have. Takes a dict of
values, known (the same branch of files/keys.yaml) and path.
*/}}
{{- define "genkan.unknownValues" -}}
{{- $reasons := dict
  "controller.image.chroot" "no text from an Ingress reaches nginx.conf, so Genkan has no chroot image"
  "controller.image.digestChroot" "Genkan has no chroot image"
  "controller.enableMimalloc" "Genkan's NGINX uses Debian's allocator"
  "controller.extraModules" "modules built for ingress-nginx do not load into Debian's NGINX"
  "controller.opentelemetry" "tracing is built in; switch it on in controller.config"
  "controller.admissionWebhooks.patch.image" "the certificate Jobs run Genkan's own image" -}}
{{- range $key, $value := .values -}}
  {{- $path := print $.path $key -}}
  {{- $known := get $.known $key -}}
  {{- if and (kindIs "map" $known) (kindIs "map" $value) -}}
    {{- include "genkan.unknownValues" (dict "values" $value "known" $known "path" (print $path ".")) -}}
  {{- else if and (not $known) $value (ne $path "enabled") }}
{{ $path }}: {{ get $reasons $path | default "this chart has no such value" }}.
  {{- end -}}
{{- end -}}
{{- end }}

{{/* A line for each value that is set and has no effect. */}}
{{- define "genkan.idleValues" -}}
{{- $c := .Values.controller -}}
{{- $image := include "genkan.resolvedImage" . | fromYaml -}}
{{- range $image.ignored }}
controller.image.{{ . }}: {{ get $c.image . }} is ingress-nginx's; the pods run {{ $image.reference }}.
{{- end }}
{{- include "genkan.unknownValues" (dict "values" .Values "known" (.Files.Get "files/keys.yaml" | fromYaml) "path" "") }}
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
{{- if and $c.customTemplate.configMapKey (not $c.customTemplate.configMapName) }}
controller.customTemplate.configMapKey: it needs controller.customTemplate.configMapName.
{{- end }}
{{- end }}
