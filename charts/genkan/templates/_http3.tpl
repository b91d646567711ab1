{{/*
The controller's workload as it is now, if Helm patches it on the client's side, as Helm 3 does. Such a patch
tells ports apart by their number alone: it does not add UDP beside TCP, and removes TCP along with UDP.
*/}}
{{- define "genkan.patchedWorkload" -}}
{{- $live := and .Release.IsUpgrade (lookup "apps/v1" .Values.controller.kind (include "genkan.namespace" .) (include "genkan.controllerName" .)) | default dict -}}
{{- $applied := false -}}
{{- range ($live.metadata).managedFields -}}
  {{- if and (eq .operation "Apply") (hasPrefix "helm" .manager) }}{{ $applied = true }}{{ end -}}
{{- end -}}
{{- if not $applied }}{{ toYaml $live }}{{ end -}}
{{- end }}

{{/* Not empty if HTTPS has UDP ports too. Once there, they stay for as long as their removal would take HTTPS with it. */}}
{{- define "genkan.hasHTTP3Ports" -}}
{{- if or .Values.controller.http3.enabled (include "genkan.patchedWorkload" . | fromYaml | dig "metadata" "annotations" "genkan.io/http3-ports" "") }}true{{ end -}}
{{- end }}

{{/* Not empty if a Service's HTTPS port leads to that of NGINX, as it does not where the load balancer ends TLS. Takes (list $ SERVICE-VALUES). */}}
{{- define "genkan.leadsToHTTPS" -}}
{{- $c := (first .).Values.controller -}}
{{- $target := (last .).targetPorts.https | default $c.service.targetPorts.https | default "https" | toString -}}
{{- if and $c.service.enableHttps $c.containerPort.https (has $target (list "https" (toString $c.containerPort.https))) }}yes{{ end -}}
{{- end }}

{{- define "genkan.refuseTakenHTTP3Port" -}}
{{- $c := .Values.controller -}}
{{- range $port := list $c.containerPort.https $c.service.ports.https -}}
  {{- if and $c.http3.enabled (get $.Values.udp (toString $port)) -}}
    {{- fail (print "udp." $port " is the port of HTTP/3. Move that service to another port, or turn controller.http3.enabled off.") -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{- define "genkan.http3Warnings" -}}
{{- $c := .Values.controller -}}
{{- if $c.http3.enabled -}}
{{- with include "genkan.patchedWorkload" . | fromYaml -}}
{{- $open := false -}}
{{- range (first .spec.template.spec.containers).ports }}{{ if eq (toString .name) "http3" }}{{ $open = true }}{{ end }}{{ end -}}
{{- if not $open }}

controller.http3.enabled: Helm adds the UDP ports to an existing release only with --server-side=true
(Helm 4) or --force (Helm 3). If this upgrade had neither, repeat it with one.
{{- end }}
{{- end }}
{{- else if include "genkan.hasHTTP3Ports" . }}

controller.http3.enabled: HTTP/3 is off, but its UDP ports stay, since Helm would remove the TCP ports of
HTTPS with them. They go once Helm 4 manages the release with --server-side=true.
{{- else if hasKey $c.extraArgs "enable-http3" }}

controller.extraArgs.enable-http3: this opens no UDP port on the pod or the Service. Set controller.http3.enabled instead.
{{- end }}
{{- end }}
