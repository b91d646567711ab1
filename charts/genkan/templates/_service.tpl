{{/*
A Service. Takes a dict of root, name, values (the Service's), ports and, optionally,
component, labels (a list of maps) and templated: true for its annotations.
*/}}
{{- define "genkan.service" -}}
{{- $component := .component | default "controller" -}}
{{- $annotations := .values.annotations -}}
{{- if .templated }}{{ $annotations = include "genkan.templatedStrings" (list .root $annotations) | fromYaml }}{{ end -}}
apiVersion: v1
kind: Service
{{ include "genkan.metadata" (dict "root" .root "name" .name "component" $component "labels" .labels "annotations" $annotations) }}
spec:
  {{- $fields := pick .values "type" "clusterIP" "clusterIPs" "ipFamilyPolicy" "ipFamilies" "externalIPs" "externalTrafficPolicy"
    "loadBalancerIP" "loadBalancerClass" "loadBalancerSourceRanges" "sessionAffinity" "healthCheckNodePort" }}
  {{- include "genkan.optional" (list 2 $fields) }}
  {{- if include "genkan.clusterKnows" (list .root "trafficDistribution") }}
  {{- include "genkan.optional" (list 2 (pick .values "trafficDistribution")) }}
  {{- end }}
  {{- if and (kindIs "bool" .values.allocateLoadBalancerNodePorts) (eq .values.type "LoadBalancer") }}
  allocateLoadBalancerNodePorts: {{ .values.allocateLoadBalancerNodePorts }}
  {{- end }}
  selector:
    {{- include "genkan.selector" (list .root $component) | nindent 4 }}
  ports:
    {{- range .ports }}
    - name: {{ .name }}
      protocol: {{ .protocol | default "TCP" }}
      port: {{ .port }}
      targetPort: {{ .targetPort | default .name }}
      {{- with .appProtocol }}
      appProtocol: {{ . }}
      {{- end }}
      {{- if and .nodePort (has $.values.type (list "NodePort" "LoadBalancer")) }}
      nodePort: {{ .nodePort }}
      {{- end }}
    {{- end }}
{{- end }}

{{/* The ports of a Service for traffic. Takes (list $ SERVICE-VALUES). */}}
{{- define "genkan.trafficPorts" -}}
{{- $main := (first .).Values.controller.service -}}
{{- $own := last . -}}
{{- $nodePorts := $own.nodePorts -}}
{{- $ports := list -}}
{{- range $name, $enabled := dict "http" $main.enableHttp "https" $main.enableHttps -}}
  {{- if $enabled -}}
    {{- $ports = append $ports (dict "name" $name "nodePort" (get $nodePorts $name) "appProtocol" (and $own.appProtocol $name)
      "port" (get $own.ports $name | default (get $main.ports $name))
      "targetPort" (get $own.targetPorts $name | default (get $main.targetPorts $name))) -}}
  {{- end -}}
{{- end -}}
{{- /* Alt-Svc names the port that the client used for TCP, so UDP must have the same one, on the nodes too. */ -}}
{{- if and (first . | include "genkan.hasHTTP3Ports") (include "genkan.leadsToHTTPS" .) -}}
  {{- $ports = append $ports (dict "name" "http3" "protocol" "UDP" "port" (last $ports).port "nodePort" (last $ports).nodePort) -}}
{{- end -}}
{{- range first . | include "genkan.streamPorts" | fromYamlArray -}}
  {{- $fixed := get $nodePorts (lower .protocol) | default dict -}}
  {{- $ports = toString .port | get $fixed | set . "nodePort" | append $ports -}}
{{- end -}}
{{- toYaml $ports -}}
{{- end }}
