{{- include "genkan.readValues" . }}
{{- $name := include "genkan.controllerName" . }}
{{- $c := .Values.controller }}
{{- if $c.watcher.enabled }}{{ include "genkan.refuseSharedCredentials" . }}{{ end }}
{{- $storage := include "genkan.storage" . | fromYaml }}
{{- $podSecurity := $c.podSecurityContext | deepCopy }}
{{- range $key, $value := $c.sysctls }}
  {{- $_ := dict "name" $key "value" (include "genkan.text" $value) | append ($podSecurity.sysctls | default list) | set $podSecurity "sysctls" }}
{{- end }}
{{- $annotations := deepCopy $c.annotations }}
{{- with include "genkan.hasHTTP3Ports" . }}{{ $_ := set $annotations "genkan.io/http3-ports" . }}{{ end }}
{{- /* Helm prints no notes for a subchart, nor under `helm template`. */}}
{{- with include "genkan.warnings" . | trim }}
# {{ replace "\n" "\n# " . }}
{{- end }}
apiVersion: apps/v1
kind: {{ $c.kind }}
{{ include "genkan.metadata" (dict "root" . "name" $name "labels" (list $c.labels) "annotations" $annotations) }}
spec:
  selector:
    matchLabels:
      {{- include "genkan.selector" (list . "controller") | nindent 6 }}
  revisionHistoryLimit: {{ .Values.revisionHistoryLimit }}
  minReadySeconds: {{ $c.minReadySeconds }}
  {{- if eq $c.kind "DaemonSet" }}
  {{- include "genkan.optional" (list 2 (pick $c "updateStrategy")) }}
  {{- else }}
  {{- if not (include "genkan.autoscaler" .) }}
  replicas: {{ $c.replicaCount }}
  {{- end }}
  {{- include "genkan.optional" (list 2 (dict "strategy" $c.updateStrategy "progressDeadlineSeconds" $c.progressDeadlineSeconds)) }}
  {{- end }}
  template:
    metadata:
      labels:
        {{- include "genkan.podLabels" (list . "controller" $c.labels $c.podLabels) | nindent 8 }}
      {{- if or $c.podAnnotations $c.watcher.enabled }}
      annotations:
        {{- include "genkan.podAnnotations" . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "genkan.controllerAccount" . }}
      automountServiceAccountToken: {{ and (not $c.watcher.enabled) .Values.serviceAccount.automountServiceAccountToken }}
      terminationGracePeriodSeconds: {{ $c.terminationGracePeriodSeconds }}
      {{- include "genkan.optional" (list 6 (pick $c "hostNetwork" "hostname" "dnsPolicy" "dnsConfig" "shareProcessNamespace")) }}
      {{- include "genkan.optional" (list 6 (dict "securityContext" $podSecurity)) }}
      {{- include "genkan.placement" (list . $c) }}
      {{- include "genkan.optional" (list 6 (dict "initContainers" $c.extraInitContainers)) | list . | include "genkan.template" }}
      containers:
        - name: {{ $c.containerName }}
          {{- include "genkan.image" . | nindent 10 }}
          args:
            {{- include "genkan.controllerArgs" (list . "proxy") | nindent 12 }}
          env:
            {{- include "genkan.env" $c.extraEnvs | nindent 12 }}
          ports:
            {{- include "genkan.containerPorts" (list . (not $c.watcher.enabled)) | trim | nindent 12 }}
          securityContext:
            {{- include "genkan.securityContext" (list $c "NET_BIND_SERVICE") | nindent 12 }}
          {{- include "genkan.optional" (list 10 (pick $c "startupProbe" "livenessProbe" "readinessProbe" "lifecycle" "resources")) }}
          {{- if include "genkan.clusterKnows" (list . "resizePolicy") }}
          {{- include "genkan.optional" (list 10 (pick $c "resizePolicy")) }}
          {{- end }}
          volumeMounts:
            {{- toYaml $storage.mounts.controller | nindent 12 }}
        {{- if $c.watcher.enabled }}{{ include "genkan.watcherContainer" . | nindent 8 }}{{ end }}
        {{- with $c.extraContainers }}{{ toYaml . | nindent 8 }}{{ end }}
      volumes:
        {{- toYaml $storage.volumes | nindent 8 }}
