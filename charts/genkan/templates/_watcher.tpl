{{/*
The container that holds the cluster's credentials under controller.watcher.enabled. It is not a
native sidecar, which needs Kubernetes 1.29 and would count towards the pod's readiness all the
same. It has no probes: a restart of its container takes the pod out of its Services.
*/}}
{{- define "genkan.watcherContainer" -}}
{{- $c := .Values.controller -}}
- name: {{ include "genkan.watcherName" . }}
  {{- include "genkan.image" . | nindent 2 }}
  args:
    {{- include "genkan.controllerArgs" (list . "watcher") | nindent 4 }}
  env:
    {{- include "genkan.watcherEnv" . | fromYamlArray | include "genkan.env" | nindent 4 }}
  {{- if $c.admissionWebhooks.enabled }}
  ports:
    - {name: webhook, protocol: TCP, containerPort: {{ $c.admissionWebhooks.port }}}
  {{- end }}
  securityContext:
    {{- include "genkan.watcherSecurityContext" . | nindent 4 }}
  resources:
    {{- include "genkan.watcherResources" . | nindent 4 }}
  volumeMounts:
    {{- (include "genkan.storage" . | fromYaml).mounts.watcher | toYaml | nindent 4 }}
{{- end }}

{{/* These two have their defaults here too, as --reuse-values keeps those of a chart that had no watcher. */}}
{{- define "genkan.watcherName" }}{{ .Values.controller.watcher.containerName | default "watcher" }}{{ end }}
{{- define "genkan.watcherResources" -}}
{{- .Values.controller.watcher.resources | default (first (.Files.Get "files/defaults.yaml" | fromYaml).controller.watcher.resources) | toYaml -}}
{{- end }}

{{/* The flags, which both containers get, may name the controller's variables. One of the watcher's own replaces its namesake. */}}
{{- define "genkan.watcherEnv" -}}
{{- $all := concat .Values.controller.extraEnvs .Values.controller.watcher.extraEnvs -}}
{{- $last := dict -}}
{{- range $all }}{{ $_ := set $last .name . }}{{ end -}}
{{- $env := list -}}
{{- range $all }}{{ $env = get $last .name | append $env }}{{ end -}}
{{- uniq $env | toYaml -}}
{{- end }}

{{/* The watcher runs as the controller's user, since its socket admits only its own user and group. */}}
{{- define "genkan.watcherSecurityContext" -}}
{{- $context := omit (include "genkan.securityContext" (list .Values.controller) | fromYaml) "procMount" -}}
{{- $strict := dict "capabilities" (dict "drop" (list "ALL")) "readOnlyRootFilesystem" true "allowPrivilegeEscalation" false -}}
{{- range list $strict .Values.controller.watcher.securityContext -}}
  {{- range $key, $value := . }}{{ $_ := set $context $key $value }}{{ end -}}
{{- end -}}
{{- toYaml $context -}}
{{- end }}

{{/* What Kubernetes would mount in every container. At 3607 seconds it applies its own rules for the token's life. */}}
{{- define "genkan.tokenVolume" -}}
name: genkan-token
projected:
  sources:
    - serviceAccountToken: {path: token, expirationSeconds: 3607}
    - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
    - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
{{- end }}

{{/* The user's, and those that keep the clouds' identity webhooks from putting a token into the controller's container. */}}
{{- define "genkan.podAnnotations" -}}
{{- $c := .Values.controller -}}
{{- $annotations := include "genkan.strings" $c.podAnnotations | fromYaml -}}
{{- if $c.watcher.enabled -}}
  {{- $_ := dict "kubectl.kubernetes.io/default-container" $c.containerName | merge $annotations -}}
  {{- range $name, $separator := dict "eks.amazonaws.com/skip-containers" "," "azure.workload.identity/skip-containers" ";" -}}
    {{- $_ := list (get $annotations $name) $c.containerName | compact | join $separator | set $annotations $name -}}
  {{- end -}}
{{- end -}}
{{- toYaml $annotations -}}
{{- end }}

{{/* Refuses the values that would leave the credentials within NGINX's reach. */}}
{{- define "genkan.refuseSharedCredentials" -}}
{{- $c := .Values.controller -}}
{{- $clash := "controller.watcher.enabled does not go with " -}}
{{- if $c.shareProcessNamespace -}}
  {{- fail (print $clash "controller.shareProcessNamespace: NGINX could read the watcher's token through /proc. Turn one of them off.") -}}
{{- end -}}
{{- if $c.containerSecurityContext.privileged -}}
  {{- fail (print $clash "controller.containerSecurityContext.privileged: NGINX could read the watcher's token from the node. Turn one of them off.") -}}
{{- end -}}
{{- range $flag, $_ := pick $c.extraArgs "role" "watcher-socket" -}}
  {{- fail (print $clash "controller.extraArgs." $flag ": the chart sets that flag for each container. Remove it.") -}}
{{- end -}}

{{- $private := dict "genkan-token" "the watcher's token" "genkan-socket" "the watcher's socket" "webhook-cert" "the webhook's key" -}}
{{- range $volume := $c.extraVolumes -}}
  {{- range ($volume.projected).sources -}}
    {{- /* A token with an audience is for another service, and the API server refuses it. */ -}}
    {{- if and (hasKey . "serviceAccountToken") (not (.serviceAccountToken).audience) }}{{ $_ := set $private $volume.name "a ServiceAccount token" }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- $files := pick (include "genkan.controllerFlags" . | fromYaml) "kubeconfig" "certificate-authority" "manifests" "validating-webhook-certificate" "validating-webhook-key" -}}
{{- range $mount := $c.extraVolumeMounts -}}
  {{- $holds := get $private $mount.name -}}
  {{- if contains "/run/secrets/kubernetes.io" $mount.mountPath }}{{ $holds = "a ServiceAccount token" }}{{ end -}}
  {{- range $flag, $file := $files -}}
    {{- if hasPrefix (print (clean $mount.mountPath) "/") (print (toString $file | clean) "/") }}{{ $holds = print "the file of --" $flag }}{{ end -}}
  {{- end -}}
  {{- with $holds -}}
    {{- fail (print $clash "the mount " $mount.name " in controller.extraVolumeMounts: it holds " . ", which is for the watcher alone. Move it to controller.watcher.extraVolumeMounts.") -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* What the user should know about the watcher beside the other values, in paragraphs. */}}
{{- define "genkan.watcherWarnings" -}}
{{- $c := .Values.controller -}}
{{- $fewest := get (dict "" $c.replicaCount "autoscaling" $c.autoscaling.minReplicas "keda" $c.keda.minReplicas) (include "genkan.autoscaler" .) -}}
{{- if and (eq $c.kind "Deployment") (lt (int $fewest) 2) }}

controller.watcher.enabled: while the watcher's container restarts, Kubernetes sends its pod no
new connections. Run two replicas or more.
{{- end }}
{{- $resources := include "genkan.watcherResources" . | fromYaml -}}
{{- $lacking := list -}}
{{- range $kind := list "requests" "limits" -}}
  {{- /* A limit is also the request, where there is none. */ -}}
  {{- $own := merge dict (get $resources $kind | default dict) ($resources.limits | default dict) -}}
  {{- range $name, $_ := pick (get $c.resources $kind | default dict) "cpu" "memory" -}}
    {{- if not (get $own $name) }}{{ $lacking = print $kind "." $name | append $lacking }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- with $lacking }}

controller.watcher.resources lacks {{ join " and " . }}, which controller.resources has.
An autoscaler, a ResourceQuota and the Guaranteed class each need theirs on every container.
{{- end }}
{{- $tokenless := list -}}
{{- range concat $c.extraInitContainers $c.extraContainers -}}
  {{- if not (toJson .volumeMounts | contains "/run/secrets/kubernetes.io") }}{{ $tokenless = append $tokenless .name }}{{ end -}}
{{- end -}}
{{- if and $tokenless (ne (toString .Values.serviceAccount.automountServiceAccountToken) "false") }}

controller.watcher.enabled: these containers get no ServiceAccount token: {{ join ", " $tokenless }}.
If one needs it, mount the volume genkan-token on /var/run/secrets/kubernetes.io/serviceaccount.
{{- end }}
{{- end }}
