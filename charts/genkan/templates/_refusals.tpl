{{/* The image of the controller that runs now, unless this chart made it. `helm template` sees none. */}}
{{- define "genkan.oldImage" -}}
{{- $live := lookup "apps/v1" .Values.controller.kind (include "genkan.namespace" .) (include "genkan.controllerName" .) -}}
{{- range (((($live).spec).template).spec).containers -}}
  {{- if and (eq .name $.Values.controller.containerName) (not (has "/usr/local/bin/genkan" (.command | default list))) }}{{ .image }}{{ end -}}
{{- end -}}
{{- end }}

{{/* A digest names one image in whatever repository, so that of a fork cannot be Genkan's. */}}
{{- define "genkan.refuseOldDigest" -}}
{{- $new := (include "genkan.resolvedImage" . | fromYaml).reference -}}
{{- with regexFind "@.*" $new -}}
  {{- $old := include "genkan.oldImage" $ -}}
  {{- $version := "(:[^/@]*)?@.*" -}}
  {{- if and (hasSuffix . $old) (ne (regexReplaceAll $version $old "") (regexReplaceAll $version $new "")) -}}
    {{- fail (print "controller.image.digest is that of the old controller, " $old ". Set it to the digest of Genkan's image, or clear it with --set controller.image.digest=") -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/*
A subchart cannot see its parent's values, so those left under "ingress-nginx" show only by
their absence: it gets none at all, or no more than an image with which to replace ingress-nginx.
*/}}
{{- define "genkan.refuseUnaliasedSubchart" -}}
{{- if and (contains "/charts/" .Template.BasePath) (eq .Chart.Name "genkan") -}}
  {{- $changed := without .genkan.changed "global" -}}
  {{- $beyondImage := false -}}
  {{- range $changed }}{{ if not (hasPrefix "controller.image." .) }}{{ $beyondImage = true }}{{ end }}{{ end -}}
  {{- if or (not (or $changed (include "genkan.globalRegistry" .))) (and (not $beyondImage) (include "genkan.oldImage" .)) -}}
    {{- fail "The subchart genkan gets none of the parent chart's values under `ingress-nginx`. Add `alias: ingress-nginx` to the dependency in Chart.yaml. If you have no such values, set genkan.nameOverride=ingress-nginx." -}}
  {{- end -}}
{{- end -}}
{{- end }}
