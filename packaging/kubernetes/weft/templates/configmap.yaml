apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "weft.labels" . | nindent 4 }}
data:
  relay.json: | {{- include "weft.settings" . | nindent 4 }}
