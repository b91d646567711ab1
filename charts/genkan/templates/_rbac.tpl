{{/* Takes what genkan.metadata takes, and values (the account's). */}}
{{- define "genkan.serviceAccount" -}}
{{- if .values.create }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "genkan.metadata" . }}
automountServiceAccountToken: {{ .values.automountServiceAccountToken }}
{{- end }}
{{- end }}

{{/* A Role or ClusterRole and its binding. Takes what genkan.metadata takes, account and rules (YAML). */}}
{{- define "genkan.grant" -}}
{{- $kind := empty .cluster | ternary "Role" "ClusterRole" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "genkan.metadata" . }}
rules:
  {{- trim .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "genkan.metadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .account }}, namespace: {{ include "genkan.namespace" .root | quote }}}
{{- end }}

{{/* What the controller needs wherever it serves Ingresses. */}}
{{- define "genkan.servingRules" }}
- {apiGroups: [""], resources: [configmaps, secrets], verbs: [list, watch]}
- {apiGroups: [""], resources: [services], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
- {apiGroups: [networking.k8s.io], resources: [ingresses, ingressclasses], verbs: [get, list, watch]}
{{- if include "genkan.writesStatus" . }}
- {apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [update]}
{{- end }}
{{- include "genkan.gatewayRules" . }}
{{- end }}

{{- define "genkan.writesStatus" }}{{ if ne (get .Values.controller.extraArgs "update-status" | toString) "false" }}true{{ end }}{{ end }}

{{- define "genkan.clusterRules" }}
{{- include "genkan.servingRules" . }}
- {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
- {apiGroups: [""], resources: [nodes], verbs: [get]}
{{- include "genkan.gatewayClassRules" . }}
{{- if not .Values.rbac.minimal }}
# For ingress-nginx's pods, which run under this role until an upgrade in place ends.
- {apiGroups: [""], resources: [endpoints, nodes, pods], verbs: [list, watch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch]}
{{- if .Values.controller.scope.enabled }}
- {apiGroups: [""], resources: [namespaces], resourceNames: [{{ .Values.controller.scope.namespace | default (include "genkan.namespace" .) | quote }}], verbs: [get]}
{{- end }}
{{- end }}
{{- end }}

{{- define "genkan.namespaceRules" }}
{{- include "genkan.servingRules" . }}
- {apiGroups: [""], resources: [configmaps, secrets], verbs: [get]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ get (include "genkan.controllerFlags" . | fromYaml) "election-id" | quote }}]
  verbs: [get, update]
{{- include "genkan.gatewayPortRules" . }}
{{- if not .Values.rbac.minimal }}
# For ingress-nginx's pods, which run under this role until an upgrade in place ends.
- {apiGroups: [""], resources: [endpoints], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
{{- end }}
{{- end }}

{{/* Kubernetes cannot limit `create` by name. */}}
{{- define "genkan.certgenSecretRules" }}
- {apiGroups: [""], resources: [secrets], verbs: [create]}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ . }}], verbs: [get, update]}
{{- end }}

{{- define "genkan.certgenWebhookRules" }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  resourceNames: [{{ . }}]
  verbs: [get, update]
{{- end }}
