{{- /* The values as the functions' templates use them, with the defaults that depend on other values. */}}
{{- define "CHART.options" }}
{{- $namespaces := .Values.watchNamespaces | default list | uniq | sortAlpha }}
{{- $namespaced := not (empty $namespaces) }}
{{- $passSeconds := include "CHART.seconds" (get (.Values.settings | default dict) "CATNAP_TIMEOUT" | default "30s") }}
{{- $timeout := add (max (mul 3 $passSeconds) 30) 30 }}
{{- if and (eq .Values.scaler "knative") (gt $timeout 600) }}
  {{- fail "settings.CATNAP_TIMEOUT: Knative ends a request after 10m, so use at most 190s" }}
{{- end }}
{{- $scaler := .Values.scaler }}
{{- $source := .Values.source | default (has $scaler (list "watcher" "none") | ternary "watcher" "knative") }}
{{- if and (ne $scaler "knative") (ne (eq $scaler "keda") (eq $source "knative")) }}
  {{- fail (printf "the source %s does not work with the scaler %s" $source $scaler) }}
{{- end }}
{{- $idle := include "CHART.seconds" .Values.idle | atoi }}
{{- if gt $idle 86400 }}{{ fail "idle: use at most 24h" }}{{ end }}
{{- with .Values.resync }}
  {{- $seconds := include "CHART.seconds" . | atoi }}
  {{- if or (lt $seconds 5) (gt $seconds 86400) }}{{ fail "resync: use 5s to 24h" }}{{ end }}
  {{- $periods := fromJsonArray `%CRON_PERIODS%` }}
  {{- if and (eq $source "knative") (not (has . $periods)) }}
    {{- fail (printf "resync: with the source knative, use one of %s" (join ", " $periods)) }}
  {{- end }}
{{- end }}
{{- $hosts := list }}
{{- $front := false }}
{{- range $name, $host := fromJson `%HOSTS%` }}
  {{- if (index $.Values.functions $name).enabled }}
    {{- $hosts = concat $hosts (list "catnap.watcher" $host) | uniq }}
    {{- $front = or $front (has $name (fromJsonArray `%WITH_WEBHOOKS%`)) }}
  {{- end }}
{{- end }}
hosts: {{ toJson $hosts }}
front: {{ $front }}
namespaces: {{ toJson $namespaces }}
otherNamespaces: {{ without $namespaces .Release.Namespace | toJson }}
namespaced: {{ $namespaced }}
watchesOwnNamespace: {{ has .Release.Namespace $namespaces }}
watchSecrets: {{ kindIs "bool" .Values.watchSecrets | ternary .Values.watchSecrets $namespaced }}
allInputs: {{ empty .Values.inputs | ternary $namespaced (eq .Values.inputs "all") }}
knativeSource: {{ eq $source "knative" }}
serving: {{ eq $scaler "knative" }}
keda: {{ eq $scaler "keda" }}
watcherScales: {{ eq $scaler "watcher" }}
staysUp: {{ eq $scaler "none" }}
idle: {{ $idle }}
resync: {{ .Values.resync | default (eq $source "knative" | ternary "30m" "") | quote }}
verifySenders: {{ .Values.verifySenders }}
timeout: {{ $timeout }}
{{- with .Values.image }}
image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else if .tag }}:{{ .tag }}{{ end }}"
{{- end }}
{{- end }}

{{- /* The seconds in a duration with one unit, such as 30m. */}}
{{- define "CHART.seconds" }}
{{- mul (regexFind "[0-9]+" . | atoi) (get (dict "s" 1 "m" 60 "h" 3600) (trunc -1 .)) }}
{{- end }}

{{- /* Prints a host's objects, if it is enabled. Takes the root context and the host's name. */}}
{{- define "CHART.render" }}
{{- $root := first . }}
{{- if has (last .) (include "CHART.options" $root | fromYaml).hosts }}
  {{- range (include "CHART.objects" . | fromYaml).objects }}
    {{- if not (and $root.Values.leasesByJob (eq .kind "Lease")) }}{{ include "CHART.print" (list $root .) }}{{ end }}
  {{- end }}
{{- end }}
{{- end }}

{{- /* A host's objects, with the values applied. Takes the same. */}}
{{- define "CHART.objects" }}
{{- $root := first . }}
{{- $host := include (print "CHART.host." (last .)) $root | fromYaml }}
{{- with $host.Error }}{{ fail . }}{{ end }}
{{- $unwatched := dict }}
{{- $workload := list }}
{{- range $host.objects }}
  {{- if eq .kind "ApiServerSource" }}
    {{- include "CHART.source" (dict "root" $root "spec" .spec "apis" $host.apis "unwatched" $unwatched) }}
  {{- end }}
{{- end }}
{{- range $object := $host.objects }}
  {{- with dig "spec" "template" nil $object }}
    {{- include "CHART.pod" (dict "values" $root.Values "template" .) }}
    {{- if $host.settings }}
      {{- include "CHART.env" (dict "values" $root.Values "pod" .spec "names" $host.settings "unwatched" $unwatched) }}
    {{- end }}
  {{- end }}
  {{- if has .kind (list "Deployment" "Service" "InterceptorRoute" "ScaledObject") }}{{ $workload = append $workload . }}{{ end }}
  {{- if .subscription }}{{ include "CHART.subscription" (dict "root" $root "lease" . "workload" $workload) }}{{ end }}
{{- end }}
objects: {{ toJson $host.objects }}
{{- end }}

{{- /* Moves a Lease's subscription into its annotation. A watch in "*" becomes one in each watched namespace. */}}
{{- define "CHART.subscription" }}
{{- $options := include "CHART.options" .root | fromYaml }}
{{- $watches := list }}
{{- range $watch := .lease.subscription.watches }}
  {{- if eq (get $watch "namespace") "*" }}
    {{- range $options.otherNamespaces }}{{ $watches = append $watches (set $watch "namespace" . | toRawJson) }}{{ end }}
  {{- else }}
    {{- $watches = append $watches (toRawJson $watch) }}
  {{- end }}
{{- end }}
{{- $_ := set .lease.subscription "watches" (sortAlpha $watches | join "," | printf "[%s]" | fromJsonArray) }}
{{- /* A Deployment at zero starts no pod for a new image, so the watcher must wake it. */}}
{{- $_ := set .lease.subscription "revision" (toRawJson .workload | sha256sum | trunc 16) }}
{{- $_ := set .lease.metadata "annotations" (dict "catnap.dev/subscription" (toRawJson .lease.subscription)) }}
{{- $_ := unset .lease "subscription" }}
{{- end }}

{{- /* Prints one object, with the common labels and annotations. Takes the root context and the object. */}}
{{- define "CHART.print" }}
{{- $values := (first .).Values }}
{{- $metadata := (last .).metadata }}
{{- range $field, $common := dict "labels" $values.commonLabels "annotations" $values.commonAnnotations }}
  {{- with $common }}{{ $_ := set $metadata $field (merge (get $metadata $field | default dict) .) }}{{ end }}
{{- end }}
---
{{ toYaml (last .) }}
{{- end }}

{{- /* Prints a CRD that neither Helm nor Argo CD will delete. Takes the root context, its file, and the functions that use it. */}}
{{- define "CHART.crd" }}
{{- $root := first . }}
{{- $used := false }}
{{- range last . }}{{ $used = or $used (index $root.Values.functions .).enabled }}{{ end }}
{{- if and $used $root.Values.crds.enabled }}
  {{- $crd := $root.Files.Get (index . 1) | fromYaml }}
  {{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
  {{- $_ := set $crd.metadata "annotations" (merge $keep ($crd.metadata.annotations | default dict)) }}
  {{- with dig "spec" "conversion" "webhook" "clientConfig" "service" nil $crd }}{{ $_ := set . "namespace" $root.Release.Namespace }}{{ end }}
  {{- include "CHART.print" (list $root $crd) }}
{{- end }}
{{- end }}

{{- /* The apiVersion of the first GROUP/VERSION/KIND that the cluster serves. Takes the root context and the list. */}}
{{- define "CHART.served" }}
{{- $served := "" }}
{{- range last . }}{{ if and (not $served) ((first $).Capabilities.APIVersions.Has .) }}{{ $served = dir . }}{{ end }}{{ end }}
{{- $served }}
{{- end }}

{{- /* Makes a source list each kind in the version that is served. Optional kinds that the cluster lacks move to `unwatched`. */}}
{{- define "CHART.source" }}
{{- $resources := list }}
{{- range .spec.resources }}
  {{- $name := printf "%s.%s" .kind (dir .apiVersion) }}
  {{- $api := get $.apis $name | default dict }}
  {{- $served := include "CHART.served" (list $.root $api.versions) }}
  {{- if and (not $served) (or $api.optional (include "CHART.served" (list $.root $api.replacedBy))) }}
    {{- $_ := set $.unwatched $name true }}
  {{- else }}
    {{- $resources = append $resources (set . "apiVersion" ($served | default .apiVersion)) }}
  {{- end }}
{{- end }}
{{- $_ := set .spec "resources" $resources }}
{{- /*
Helm's server-side apply turns a selector that loses its last field into null, which is refused. Without
a cluster, as under Argo CD, the selector stays {}: Knative drops an empty list, which would look like drift.
*/}}
{{- if empty .spec.namespaceSelector }}
  {{- if lookup "v1" "Namespace" "" "default" }}{{ $_ := set .spec.namespaceSelector "matchExpressions" list }}{{ end }}
{{- end }}
{{- end }}

{{- /* Adds the scheduling fields, labels and annotations to a pod template. Our labels win, since selectors use them. */}}
{{- define "CHART.pod" }}
{{- $metadata := .template.metadata }}
{{- $_ := merge $metadata.labels (.values.podLabels | default dict) (.values.commonLabels | default dict) }}
{{- with .values.podAnnotations }}
  {{- $_ := set $metadata "annotations" (mergeOverwrite ($metadata.annotations | default dict) .) }}
{{- end }}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- with index $.values $field }}{{ $_ := set $.template.spec $field . }}{{ end }}
{{- end }}
{{- end }}

{{- /* Gives a pod those of the settings that its functions have, and tells it which optional kinds are not watched. */}}
{{- define "CHART.env" }}
{{- $container := first .pod.containers }}
{{- $env := list }}
{{- range $container.env }}
  {{- if and (eq .name "CATNAP_RESYNC") $.unwatched }}
    {{- $env = append $env (dict "name" "CATNAP_UNWATCHED_KINDS" "value" (keys $.unwatched | sortAlpha | join ",")) }}
  {{- end }}
  {{- if .value }}{{ $env = append $env . }}{{ end }}
{{- end }}
{{- $given := list }}
{{- range $way := list "settings" "secretSettings" "fileSettings" }}
  {{- range $name, $value := index $.values $way }}
    {{- if has $name $given }}{{ fail (printf "the setting %s is given twice" $name) }}{{ end }}
    {{- $given = append $given $name }}
    {{- if not (or (has $name $.names) (hasPrefix "OTEL_" $name)) }}
    {{- else if eq $way "settings" }}
      {{- if regexMatch `%SECRET_SETTINGS%` $name }}
        {{- fail (printf "%s is secret; put it in a Secret, and name that in secretSettings" $name) }}
      {{- end }}
      {{- /* Kubernetes expands $(NAME) in a value, and reads $$ as one dollar sign. */}}
      {{- $text := kindIs "string" $value | ternary $value (toJson $value) | replace "$" "$$" }}
      {{- $env = append $env (dict "name" $name "value" $text) }}
    {{- else if eq $way "secretSettings" }}
      {{- $env = append $env (dict "name" $name "valueFrom" (dict "secretKeyRef" $value)) }}
    {{- else }}
      {{- $volumes := $.pod.volumes | default list }}
      {{- $volume := printf "setting-%d" (len $volumes) }}
      {{- $folder := printf "/etc/catnap/%s" $volume }}
      {{- $secret := dict "secretName" $value.name "items" (list (dict "key" $value.key "path" $value.key)) }}
      {{- $mount := dict "name" $volume "mountPath" $folder "readOnly" true }}
      {{- $_ := set $.pod "volumes" (append $volumes (dict "name" $volume "secret" $secret)) }}
      {{- $_ := set $container "volumeMounts" (append ($container.volumeMounts | default list) $mount) }}
      {{- $env = append $env (dict "name" $name "value" (printf "%s/%s" $folder $value.key)) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $_ := set $container "env" $env }}
{{- end }}
