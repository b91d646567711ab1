{{- include "genkan.readValues" . }}
{{- $name := include "genkan.webhookName" . }}
{{- $service := include "genkan.webhookServiceName" . }}
{{- $namespace := include "genkan.namespace" . }}
{{- $webhook := .Values.controller.admissionWebhooks }}
{{- if $webhook.enabled }}
{{- $ports := dict "name" "https-webhook" "port" $webhook.service.servicePort "targetPort" "webhook" "appProtocol" "https" | list }}
{{ include "genkan.service" (dict "root" . "name" $service "values" $webhook.service "ports" $ports "labels" (list .Values.controller.labels)) }}
{{- $annotations := deepCopy $webhook.annotations }}
{{- if $webhook.certManager.enabled }}
{{- $certificate := print $namespace "/" $name }}
{{- $_ := dict "cert-manager.io/inject-ca-from" $certificate "certmanager.k8s.io/inject-ca-from" $certificate | merge $annotations }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "genkan.metadata" (dict "root" . "name" $name "cluster" true "component" "admission-webhook" "labels" (list $webhook.labels) "annotations" $annotations) }}
webhooks:
  # Under another name the entry would be replaced in an upgrade in place, and lose its CA.
  - name: validate.nginx.ingress.kubernetes.io
    admissionReviewVersions: [v1]
    sideEffects: None
    matchPolicy: Equivalent
    failurePolicy: {{ $webhook.failurePolicy | default "Fail" }}
    {{- include "genkan.optional" (list 4 (pick $webhook "namespaceSelector" "objectSelector" "timeoutSeconds")) }}
    rules:
      - {apiGroups: [networking.k8s.io], apiVersions: [v1], resources: [ingresses], operations: [CREATE, UPDATE]}
      {{- if .Values.gateway.enabled }}
      - {apiGroups: [gateway.networking.k8s.io], apiVersions: [v1], resources: [gateways, listenersets, httproutes, grpcroutes, tlsroutes, tcproutes, udproutes], operations: [CREATE, UPDATE]}
      {{- end }}
    clientConfig:
      service:
        name: {{ $service }}
        namespace: {{ $namespace | quote }}
        port: {{ $webhook.service.servicePort }}
        path: /networking/v1/ingresses
{{- end }}
