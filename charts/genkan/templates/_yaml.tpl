{{/* A scalar as text. Helm reads numbers as floats, and would print a million as 1e+06. */}}
{{- define "genkan.text" }}{{ kindIs "float64" . | ternary (toJson .) (toString .) }}{{ end }}

{{/* A map with every value as a string, as labels and ConfigMaps need. A null drops its key. */}}
{{- define "genkan.strings" -}}
{{- $strings := dict -}}
{{- range $key, $value := . -}}
  {{- if not (kindIs "invalid" $value) }}{{ $_ := include "genkan.text" $value | set $strings $key }}{{ end -}}
{{- end -}}
{{- toYaml $strings -}}
{{- end }}

{{/* The same, with each value run as a template. Takes (list $ MAP). */}}
{{- define "genkan.templatedStrings" -}}
{{- $strings := last . | include "genkan.strings" | fromYaml -}}
{{- range $key, $value := $strings -}}
  {{- if contains "{{" $value }}{{ $_ := first $ | tpl $value | set $strings $key }}{{ end -}}
{{- end -}}
{{- toYaml $strings -}}
{{- end }}

{{/* The entries of a map that are not empty, each line on a new line. Takes (list INDENT MAP). */}}
{{- define "genkan.optional" -}}
{{- range $key, $value := last . -}}
  {{- if $value }}{{ dict $key $value | toYaml | nindent (first $) }}{{ end -}}
{{- end -}}
{{- end }}

{{/* A map as a list of --name=value, or --name where the value is empty. */}}
{{- define "genkan.flags" -}}
{{- $flags := list -}}
{{- range $name, $value := . -}}
  {{- $text := kindIs "invalid" $value | ternary "" (include "genkan.text" $value) -}}
  {{- $flags = print "--" $name (empty $text | ternary "" "=") $text | append $flags -}}
{{- end -}}
{{- toYaml $flags -}}
{{- end }}
