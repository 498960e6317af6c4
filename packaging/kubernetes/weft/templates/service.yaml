apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "weft.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # Pullers drop a server that leaves DNS, and one late probe must not take its flows off air.
  publishNotReadyAddresses: true
  selector: {{- include "weft.selector" . | nindent 4 }}
  ports:
    - {name: weft, port: {{ int .Values.port }}}
