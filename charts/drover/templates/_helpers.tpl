{{/* The name leaves room for a pool's name within 63 characters. */}}
{{- define "drover.name" -}}
{{- $name := contains "drover" .Release.Name | ternary .Release.Name (printf "%s-drover" .Release.Name) -}}
{{- if gt (len $name) 35 -}}
{{ $name | trunc 28 | trimSuffix "-" }}-{{ sha256sum $name | trunc 6 }}
{{- else -}}
{{ $name }}
{{- end -}}
{{- end -}}

{{- define "drover.secret" -}}
{{ .Values.existingSecret | default (include "drover.name" .) }}
{{- end -}}

{{- define "drover.selector" -}}
app.kubernetes.io/name: drover
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "drover.labels" -}}
{{ include "drover.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* Each role's values over its defaults, by the name of its component. */}}
{{- define "drover.roles" -}}
{{- $roles := dict -}}
{{- range $command := list "scheduler" "server" -}}
{{- $_ := set $roles $command (mergeOverwrite (deepCopy $.Values.defaults) (deepCopy (get $.Values $command)) (dict "command" $command)) -}}
{{- end -}}
{{- range $name, $pool := .Values.workers -}}
{{- if $pool -}}
{{- $_ := set $roles (printf "worker-%s" $name) (mergeOverwrite (deepCopy $.Values.defaults) (deepCopy $.Values.workerDefaults) (deepCopy $pool) (dict "command" "worker")) -}}
{{- end -}}
{{- end -}}
{{- toYaml $roles -}}
{{- end -}}

{{/* The sandboxes' namespace, or nothing if they are off. An upgrade with --reuse-values from the first release has no such values. */}}
{{- define "drover.sandboxNamespace" -}}
{{- $sandboxes := .Values.sandboxes | default dict -}}
{{- if $sandboxes.enabled -}}
{{- $start := printf "%s-%s" .Release.Namespace (include "drover.name" .) -}}
{{- if gt (len $start) 53 -}}
{{- $start = printf "%s-%s" (trunc 46 $start) (sha256sum $start | trunc 6) -}}
{{- end -}}
{{ $sandboxes.namespace | default (printf "%s-sandboxes" $start) }}
{{- end -}}
{{- end -}}
