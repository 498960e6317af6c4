{{- $labels := mergeOverwrite dict .Values.monitoring.labels (include "weft.labels" . | fromYaml) }}
{{- if .Values.monitoring.serviceMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "weft.selector" . | nindent 6 }}
  endpoints:
    - port: weft
      interval: 10s
      authorization:
        credentials: {name: {{ quote .Values.tokenSecret }}, key: token}
      {{- with .Values.tls.secret }}
      scheme: https
      tlsConfig:
        serverName: {{ include "weft.host" $ }}
        ca:
          secret: {name: {{ quote . }}, key: ca.crt}
      {{- end }}
      # Alerts name the instance, and a node's name outlasts its pod's address.
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: instance}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec: {{- .Files.Get "alerts.yml" | required "the chart lacks alerts.yml" | nindent 2 }}
{{- end }}
