{{/*
Templated values and parent charts written for the ingress-nginx chart call its helpers by
these names. Helm lets the shallowest file define a name, so from this folder they never
replace those of an ingress-nginx chart beside this one.
*/}}
{{- define "ingress-nginx.name" }}{{ include "genkan.name" . }}{{ end }}
{{- define "ingress-nginx.fullname" }}{{ include "genkan.fullname" . }}{{ end }}
{{- define "ingress-nginx.namespace" }}{{ include "genkan.namespace" . }}{{ end }}
{{- define "ingress-nginx.chart" }}{{ include "genkan.chart" . }}{{ end }}
{{- define "ingress-nginx.labels" }}{{ include "genkan.commonLabels" . }}{{ end }}
{{- define "ingress-nginx.selectorLabels" }}{{ include "genkan.releaseLabels" . }}{{ end }}
{{- define "ingress-nginx.serviceAccountName" }}{{ include "genkan.controllerAccount" . }}{{ end }}

{{- define "ingress-nginx.controller.fullname" }}{{ include "genkan.controllerName" . }}{{ end }}
{{- define "ingress-nginx.controller.electionID" }}{{ include "genkan.leaseName" . }}{{ end }}
{{- define "ingress-nginx.controller.publishServicePath" }}{{ include "genkan.publishedService" . }}{{ end }}
{{- define "ingress-nginx.controller.containerSecurityContext" }}{{ include "genkan.securityContext" (list .Values.controller "NET_BIND_SERVICE") }}{{ end }}

{{- define "ingress-nginx.admissionWebhooks.fullname" }}{{ include "genkan.webhookName" . }}{{ end }}
{{- define "ingress-nginx.admissionWebhooks.patch.serviceAccountName" }}{{ include "genkan.jobAccount" . }}{{ end }}
{{- define "ingress-nginx.admissionWebhooks.createSecretJob.fullname" }}{{ include "genkan.jobName" (list . .Values.controller.admissionWebhooks.createSecretJob) }}{{ end }}
{{- define "ingress-nginx.admissionWebhooks.patchWebhookJob.fullname" }}{{ include "genkan.jobName" (list . .Values.controller.admissionWebhooks.patchWebhookJob) }}{{ end }}

{{- define "ingress-nginx.defaultBackend.fullname" }}{{ include "genkan.backendName" . }}{{ end }}
{{- define "ingress-nginx.defaultBackend.serviceAccountName" }}{{ include "genkan.backendAccount" . }}{{ end }}
{{- define "ingress-nginx.defaultBackend.containerSecurityContext" }}{{ include "genkan.securityContext" (list .Values.defaultBackend) }}{{ end }}

{{- define "ingress-nginx.params" }}{{ include "genkan.readValues" . }}{{ include "genkan.controllerArgs" (list . "proxy") }}{{ end }}

{{/* These two take an image's values. */}}
{{- define "ingress-nginx.image" }}{{ .image }}{{ end }}
{{- define "ingress-nginx.imageDigest" }}{{ with .digest }}@{{ . }}{{ end }}{{ end }}
