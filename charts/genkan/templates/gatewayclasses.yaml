{{- include "genkan.readValues" . }}
{{- $gateway := include "genkan.gateway" . | fromYaml }}
{{- $parameters := print (include "genkan.fullname" .) "-gateway-parameters" }}
{{- $common := dict "root" . "labels" (list .Values.controller.labels) }}
{{- if $gateway.dedicatedClassName }}
{{- if eq $gateway.className $gateway.dedicatedClassName }}{{ fail "gateway.className and gateway.dedicatedClassName name one class; change one of them." }}{{ end }}
---
apiVersion: v1
kind: ConfigMap
{{ include "genkan.metadata" (merge (dict "name" $parameters) $common) }}
{{- with $gateway.parameters }}
data:
  {{- range $key, $value := . }}
  {{- if kindIs "map" $value }}{{ $value = include "genkan.strings" $value }}{{ else if kindIs "slice" $value }}{{ $value = join ", " $value }}{{ end }}
  {{ quote $key }}: {{ toString $value | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{- if not (include "genkan.lacksGatewayCRDs" .) }}
{{- range $name := list $gateway.className $gateway.dedicatedClassName | compact }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
{{ include "genkan.metadata" (merge (dict "name" $name "cluster" true) $common) }}
spec:
  controllerName: {{ get (include "genkan.controllerFlags" $ | fromYaml) "gateway-controller-name" | default "genkan.io/gateway" | quote }}
  {{- if eq $name $gateway.className }}
  description: Gateways share the address that Ingresses have.
  {{- else }}
  description: Each Gateway gets an address of its own.
  parametersRef: {group: "", kind: ConfigMap, namespace: {{ include "genkan.namespace" $ | quote }}, name: {{ quote $parameters }}}
  {{- end }}
{{- end }}
{{- end }}
