{{/* The gateway values, with the defaults of those that are absent, as they are under --reuse-values over a chart that had none. */}}
{{- define "genkan.gateway" -}}
{{- $values := deepCopy .Values.gateway -}}
{{- range $key, $default := (.Files.Get "files/defaults.yaml" | fromYaml).gateway -}}
  {{- if not (hasKey ($.genkan.given.gateway | default dict) $key) }}{{ $_ := first $default | set $values $key }}{{ end -}}
{{- end -}}
{{- if not $values.enabled }}{{ $values = dict }}{{ end -}}
{{- toYaml $values -}}
{{- end }}

{{/* Not empty if Helm sees a cluster, and that has no GatewayClasses. Plain `helm template` knows groups, but no kinds. */}}
{{- define "genkan.lacksGatewayCRDs" -}}
{{- $has := .Capabilities.APIVersions -}}
{{- if and ($has.Has "apps/v1/Deployment") (not ($has.Has "gateway.networking.k8s.io/v1/GatewayClass")) }}true{{ end -}}
{{- end }}

{{/* What Gateway API needs wherever Genkan serves routes. */}}
{{- define "genkan.gatewayRules" }}
{{- $gateway := include "genkan.gateway" . | fromYaml }}
{{- if $gateway.enabled }}
{{- $kinds := list "gateways" "listenersets" "httproutes" "grpcroutes" "tlsroutes" "tcproutes" "udproutes" "backendtlspolicies" }}
- {apiGroups: [gateway.networking.k8s.io], resources: [{{ join ", " $kinds }}, referencegrants], verbs: [list, watch]}
{{- if include "genkan.writesStatus" . }}
- {apiGroups: [gateway.networking.k8s.io], resources: [{{ join "/status, " $kinds }}/status], verbs: [patch]}
{{- end }}
{{- if $gateway.dedicatedClassName }}
- {apiGroups: [""], resources: [services], verbs: [create, update, delete]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [create, update, delete]}
{{- end }}
{{- end }}
{{- end }}

{{/* What Gateway API needs of objects that have no namespace. */}}
{{- define "genkan.gatewayClassRules" }}
{{- if .Values.gateway.enabled }}
- {apiGroups: [gateway.networking.k8s.io], resources: [gatewayclasses], verbs: [list, watch]}
{{- if include "genkan.writesStatus" . }}
- {apiGroups: [gateway.networking.k8s.io], resources: [gatewayclasses/status], verbs: [patch]}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames:
    {{- range list "gatewayclasses" "gateways" "listenersets" "httproutes" "grpcroutes" "tlsroutes" "tcproutes" "udproutes" "referencegrants" "backendtlspolicies" }}
    - {{ . }}.gateway.networking.k8s.io
    {{- end }}
  verbs: [get]
{{- end }}
{{- end }}
{{- end }}

{{/* For the ConfigMap that says which Gateway has which port. Kubernetes cannot limit `create` by name. */}}
{{- define "genkan.gatewayPortRules" }}
{{- if (include "genkan.gateway" . | fromYaml).dedicatedClassName }}
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [{{ print (get (include "genkan.controllerFlags" . | fromYaml) "election-id") "-gateway-ports" | quote }}]
  verbs: [update]
{{- end }}
{{- end }}

{{/* The ports of --gateway-ports, for a NetworkPolicy. */}}
{{- define "genkan.gatewayPolicyPorts" }}
{{- if (include "genkan.gateway" . | fromYaml).dedicatedClassName }}
{{- $ends := get (include "genkan.controllerFlags" . | fromYaml) "gateway-ports" | toString | splitList "-" }}
{{- range list "TCP" "UDP" }}
- {protocol: {{ . }}, port: {{ first $ends }}, endPort: {{ last $ends }}}
{{- end }}
{{- end }}
{{- end }}

{{/* What the user should know about Gateway API beside the cluster and the other values, in paragraphs. */}}
{{- define "genkan.gatewayWarnings" -}}
{{- if include "genkan.lacksGatewayCRDs" . }}

gateway.enabled: the cluster lacks Gateway API's CRDs, so no GatewayClass was made. Install them,
and then run this again as `helm upgrade`. Genkan needs no restart.
  kubectl apply --server-side -f https://github.com/kubernetes-sigs/gateway-api/releases/download/v1.6.3/standard-install.yaml
{{- end }}
{{- if and .Values.rbac.create .Values.rbac.scope }}

rbac.scope: gateway.enabled adds one ClusterRole all the same, for GatewayClasses and the labels of Namespaces.
{{- end }}
{{- if and .Values.controller.hostNetwork (include "genkan.gateway" . | fromYaml).dedicatedClassName }}

controller.hostNetwork: NGINX opens the ports of gateway.ports on each node. To do without them,
set gateway.dedicatedClassName="".
{{- end }}
{{- end }}
