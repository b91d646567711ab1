{{/*
Names and selectors equal those of the ingress-nginx chart. Were one to differ, an upgrade
in place would replace the Service, and with it the load balancer's address.
*/}}

{{/* A subchart's alias takes the place of the chart's name. */}}
{{- define "genkan.name" -}}
{{- include "genkan.refuseReusedValues" . -}}
{{- .Values.nameOverride | default (eq .Chart.Name "genkan" | ternary "ingress-nginx" .Chart.Name) | include "genkan.dnsLabel" -}}
{{- end }}

{{- define "genkan.fullname" -}}
{{- $base := include "genkan.name" . -}}
{{- $derived := contains $base .Release.Name | ternary .Release.Name (print .Release.Name "-" $base) -}}
{{- .Values.fullnameOverride | default $derived | include "genkan.dnsLabel" -}}
{{- end }}

{{- define "genkan.dnsLabel" }}{{ trunc 63 . | trimSuffix "-" }}{{ end }}

{{- define "genkan.namespace" }}{{ .Values.namespaceOverride | default .Release.Namespace }}{{ end }}

{{- define "genkan.controllerName" -}}
{{ print (include "genkan.fullname" .) "-" .Values.controller.name | include "genkan.dnsLabel" }}
{{- end }}

{{- define "genkan.webhookName" -}}
{{ print (include "genkan.fullname" .) "-" .Values.controller.admissionWebhooks.name | include "genkan.dnsLabel" }}
{{- end }}

{{- define "genkan.webhookServiceName" }}{{ include "genkan.controllerName" . }}-admission{{ end }}

{{- define "genkan.backendName" -}}
{{ print (include "genkan.fullname" .) "-" .Values.defaultBackend.name | include "genkan.dnsLabel" }}
{{- end }}

{{- define "genkan.leaseName" -}}
{{ .Values.controller.electionID | default (print (include "genkan.fullname" .) "-leader") }}
{{- end }}

{{/* Takes (list SERVICE-ACCOUNT-VALUES NAME-IF-CREATED). */}}
{{- define "genkan.accountName" -}}
{{- $account := first . -}}
{{ $account.name | default (ternary (last .) "default" (not (not $account.create))) }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "genkan.selector" -}}
app.kubernetes.io/name: {{ include "genkan.name" (first .) | quote }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ COMPONENT MORE-LABELS...). Nothing overrides the selector. */}}
{{- define "genkan.labels" -}}
{{- $root := first . -}}
{{- $labels := dict
  "helm.sh/chart" (print $root.Chart.Name "-" $root.Chart.Version | replace "+" "_" | include "genkan.dnsLabel")
  "app.kubernetes.io/version" $root.Chart.AppVersion
  "app.kubernetes.io/part-of" (include "genkan.name" $root)
  "app.kubernetes.io/managed-by" $root.Release.Service -}}
{{- range prepend (rest (rest .)) $root.Values.commonLabels | compact -}}
  {{- $labels = mergeOverwrite $labels . -}}
{{- end -}}
{{- slice . 0 2 | include "genkan.selector" | fromYaml | mergeOverwrite $labels | include "genkan.strings" -}}
{{- end }}

{{/*
An object's metadata. Takes a dict of root, name and, optionally, component (by default
controller), labels (a list of maps), annotations, and namespace or cluster: true.
*/}}
{{- define "genkan.metadata" -}}
metadata:
  name: {{ .name | quote }}
  {{- if not .cluster }}
  namespace: {{ .namespace | default (include "genkan.namespace" .root) | quote }}
  {{- end }}
  labels:
    {{- concat (list .root (.component | default "controller")) (.labels | default list) | include "genkan.labels" | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- include "genkan.strings" . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* Templated values written for the ingress-nginx chart call its helpers by these names. */}}
{{- define "ingress-nginx.name" }}{{ include "genkan.name" . }}{{ end }}
{{- define "ingress-nginx.fullname" }}{{ include "genkan.fullname" . }}{{ end }}
{{- define "ingress-nginx.namespace" }}{{ include "genkan.namespace" . }}{{ end }}
{{- define "ingress-nginx.controller.fullname" }}{{ include "genkan.controllerName" . }}{{ end }}
{{- define "ingress-nginx.defaultBackend.fullname" }}{{ include "genkan.backendName" . }}{{ end }}
