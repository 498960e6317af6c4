{{- define "weft.selector" -}}
app.kubernetes.io/name: weft
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "weft.labels" -}}
{{ include "weft.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{/* The name that gives the address of every pod. */}}
{{- define "weft.host" -}}
{{ .Release.Name }}.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end }}

{{/* What both containers have. */}}
{{- define "weft.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{- define "weft.restrictions" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{/* The configuration of `weft serve`, as JSON. */}}
{{- define "weft.settings" -}}
{{- $token := "/run/secrets/weft/token" }}
{{- $top := dict "version" 1 "listen" (printf "0.0.0.0:%d" (int .Values.port)) "token_file" $token }}
{{- $serve := dict "domain" .Values.domain }}
{{- $pull := dict "domain" .Values.domain "token_file" $token "on_demand" .Values.onDemand }}
{{- $_ := set $pull "discover" (printf "dns:%s:%d" (include "weft.host" .) (int .Values.port)) }}
{{- $link := ternary (dict "provider" "tcp") dict (empty .Values.rdma.resources) }}

{{- if .Values.controlTokenSecret }}
  {{- if eq .Values.controlTokenSecret .Values.tokenSecret }}
    {{- fail "controlTokenSecret must not be tokenSecret, which every puller and Prometheus have" }}
  {{- end }}
  {{- $_ = set $top "control_token_file" "/run/secrets/weft-control/token" }}
  {{- $_ = set $top "state" "/var/lib/weft" }}
{{- end }}

{{- if .Values.tls.secret }}
  {{- $_ = set $top "tls_cert" "/run/secrets/weft-tls/tls.crt" }}
  {{- $_ = set $top "tls_key" "/run/secrets/weft-tls/tls.key" }}
  {{- $_ = set $pull "ca_file" "/run/secrets/weft-tls/ca.crt" }}
  {{- if and .Values.tls.encryptMedia .Values.rdma.resources }}
    {{- fail "media on RDMA cannot be encrypted; set tls.encryptMedia to false" }}
  {{- end }}
  {{- $_ = set $link "encrypt" .Values.tls.encryptMedia }}
{{- end }}

{{- $pulls := list (mergeOverwrite $pull $link .Values.pull) }}
{{- range .Values.extraPulls }}
  {{- $pulls = append $pulls (mergeOverwrite (pick $pull "domain" "token_file") .) }}
{{- end }}
{{- $entries := dict "serve" (list (mergeOverwrite $serve $link .Values.serve)) "pull" $pulls }}
{{- mergeOverwrite $top .Values.settings $entries | toPrettyJson }}
{{- end }}
