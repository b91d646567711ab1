{{- include "genkan.readValues" . }}
{{- $name := include "genkan.controllerName" . }}
{{- if .Values.controller.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "genkan.metadata" (dict "root" . "name" $name "labels" (list .Values.controller.labels)) }}
spec:
  podSelector:
    matchLabels:
      {{- include "genkan.selector" (list . "controller") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        {{- range include "genkan.containerPorts" (list . true) | fromYamlArray }}
        - {protocol: {{ .protocol }}, port: {{ .containerPort }}}
        {{- end }}
        {{- include "genkan.gatewayPolicyPorts" . | indent 8 }}
  egress:
    - {}
{{- end }}
