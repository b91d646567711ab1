{{/*
Every template starts with this. The ingress-nginx chart has no schema, so its users write
"30" for 30, and false or "" for nothing. This replaces .Values with the values that the
chart knows, each in the type of its default, and keeps what it found in .genkan.
*/}}
{{- define "genkan.readValues" -}}
{{- if not .genkan -}}
  {{- if not .Values.defaultsFrom -}}
    {{- fail "--reuse-values would keep the defaults of the ingress-nginx chart, its image among them. Use --reset-then-reuse-values, which keeps only the values that you set, or pass your values file with -f." -}}
  {{- end -}}
  {{- $found := dict "given" .Values "changed" list "unknown" list "quotedFalse" list -}}
  {{- $values := dict -}}
  {{- include "genkan.readGroup" (dict "given" .Values "defaults" (.Files.Get "files/defaults.yaml" | fromYaml) "into" $values "path" "" "found" $found) -}}
  {{- $_ := set (set . "Values" $values) "genkan" $found -}}
  {{- include "genkan.refuseUnaliasedSubchart" . -}}
  {{- include "genkan.refuseOldDigest" . -}}
  {{- include "genkan.refuseTakenHTTP3Port" . -}}
{{- end -}}
{{- end }}

{{/* Takes a dict of given, defaults (the same branch of files/defaults.yaml), into, path and found. */}}
{{- define "genkan.readGroup" -}}
{{- range $key, $value := .given -}}
  {{- /* A parent chart's condition reads "enabled". */ -}}
  {{- if and $value (not (hasKey $.defaults $key)) (ne (print $.path $key) "enabled") -}}
    {{- $_ := print $.path $key | append $.found.unknown | set $.found "unknown" -}}
  {{- end -}}
{{- end -}}
{{- range $key, $default := .defaults -}}
  {{- $value := index $.given $key -}}
  {{- $path := print $.path $key -}}
  {{- if kindIs "map" $default -}}
    {{- $group := dict -}}
    {{- $_ := set $.into $key $group -}}
    {{- include "genkan.readGroup" (dict "given" ($value | default dict) "defaults" $default "into" $group "path" (print $path ".") "found" $.found) -}}
  {{- else -}}
    {{- if not (deepEqual $value (first $default)) }}{{ $_ := append $.found.changed $path | set $.found "changed" }}{{ end -}}
    {{- include "genkan.readSetting" (dict "key" $key "value" $value "kind" (first $default | kindOf) "into" $.into "path" $path "found" $.found) -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* Takes a dict of key, value, kind (that of the default), into, path and found. */}}
{{- define "genkan.readSetting" -}}
{{- $value := .value -}}
{{- $blank := and (empty $value) (has (kindOf $value) (list "invalid" "string" "map" "slice")) -}}
{{- $saysNo := regexMatch "^(?i:false|no?|off|0)$" (toString $value) -}}
{{- /* The ingress-nginx chart hands these switches on as text, so "false" is false. In its conditions, any text is true. */ -}}
{{- if has .key (list "allocateLoadBalancerNodePorts" "allowPrivilegeEscalation" "automountServiceAccountToken" "hostNetwork"
  "readOnlyRootFilesystem" "reportNodeInternalIp" "restoreToOriginalReplicaCount" "runAsNonRoot" "shareProcessNamespace") -}}
  {{- if not $blank }}{{ $_ := not $saysNo | set .into .key }}{{ end -}}
{{- else if eq .kind "bool" -}}
  {{- $_ := not (empty $value) | set .into .key -}}
  {{- if and $value $saysNo }}{{ $_ := append .found.quotedFalse .path | set .found "quotedFalse" }}{{ end -}}
{{- else if eq .kind "string" -}}
  {{- $_ := $value | default "" | include "genkan.text" | set .into .key -}}
{{- else if has .kind (list "map" "slice") -}}
  {{- $_ := $value | default (eq .kind "map" | ternary dict list) | set .into .key -}}
{{- else if not (or $blank (kindIs "bool" $value)) -}}
  {{- $_ := toString $value | hasSuffix "%" | ternary $value (int64 $value) | set .into .key -}}
{{- end -}}
{{- end }}

{{/* Runs text as a template, which sees the values as they were given. Takes (list $ TEXT). */}}
{{- define "genkan.template" -}}
{{- if contains "{{" (last .) -}}
  {{- set (omit (first .) "genkan") "Values" (first .).genkan.given | tpl (last .) -}}
{{- else -}}
  {{- last . -}}
{{- end -}}
{{- end }}
