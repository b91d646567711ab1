{{- include "genkan.readValues" . }}
{{- $name := include "genkan.fullname" . }}
{{- $account := include "genkan.controllerAccount" . }}
{{- $common := dict "root" . "name" $name "account" $account "labels" (list .Values.controller.labels) }}
{{- if and .Values.rbac.create .Values.rbac.scope (not .Values.controller.scope.enabled) }}
  {{- fail "rbac.scope grants rights in one namespace only, so set controller.scope.enabled=true as well." }}
{{- end }}
{{- include "genkan.serviceAccount" (merge (dict "name" $account "values" .Values.serviceAccount "annotations" .Values.serviceAccount.annotations) $common) }}
{{- if .Values.rbac.create }}
{{- include "genkan.grant" (merge (dict "rules" (include "genkan.namespaceRules" .)) $common) }}
{{- if not .Values.rbac.scope }}
{{- include "genkan.grant" (merge (dict "rules" (include "genkan.clusterRules" .) "cluster" true) $common) }}
{{- else if .Values.gateway.enabled }}
{{- $rules := print (include "genkan.gatewayClassRules" .) "\n- {apiGroups: [\"\"], resources: [namespaces], verbs: [list, watch]}" }}
{{- include "genkan.grant" (merge (dict "rules" $rules "cluster" true) $common) }}
{{- end }}
{{- end }}
