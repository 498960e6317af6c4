{{- $domains := list .Values.domain }}
{{- range .Values.extraPulls }}
  {{- $domains = append $domains .domain | compact | uniq }}
{{- end }}
{{- $secrets := dict "weft" .Values.tokenSecret "weft-control" .Values.controlTokenSecret "weft-tls" .Values.tls.secret }}
{{- $probe := dict "path" "/healthz" "port" (int .Values.port) "scheme" (ternary "HTTP" "HTTPS" (empty .Values.tls.secret)) -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "weft.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "weft.selector" . | nindent 6 }}
  minReadySeconds: {{ int .Values.update.minReadySeconds }}
  updateStrategy:
    rollingUpdate:
      maxSurge: {{ .Values.update.maxSurge }}
      maxUnavailable: {{ if .Values.update.maxSurge }}0{{ else }}1{{ end }}
  template:
    metadata:
      labels: {{- mergeOverwrite dict .Values.podLabels (include "weft.labels" . | fromYaml) | toYaml | nindent 8 }}
      annotations:
        checksum/settings: {{ include "weft.settings" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      # The service's name is looked up each second, so it is not first tried in each search domain.
      dnsConfig:
        options: [{name: ndots, value: "2"}]
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      priorityClassName: {{ quote .Values.priorityClassName }}
      securityContext:
        runAsNonRoot: true
        runAsUser: {{ int .Values.user }}
        runAsGroup: {{ int .Values.group }}
        fsGroup: {{ int .Values.group }}
        seccompProfile: {type: RuntimeDefault}
      {{- if .Values.prepareFolders }}
      initContainers:
        # A folder's owner needs no capability to give it to its own group. A folder that somebody
        # has given another owner or group is left as it is.
        - name: prepare-folders
          {{- include "weft.container" . | nindent 10 }}
          command:
            - sh
            - -ec
            - |
              for folder; do
                if [ "$(stat -c %u:%g "$folder")" = 0:0 ]; then
                  chmod g+rwxs "$folder"
                  chgrp "$(id -g)" "$folder"
                fi
              done
            - prepare-folders
          args: {{ append $domains "/var/lib/weft" | toJson }}
          securityContext:
            runAsNonRoot: false
            runAsUser: 0
            {{- include "weft.restrictions" . | nindent 12 }}
          volumeMounts:
            - {name: state, mountPath: /var/lib/weft}
            {{- range $i, $domain := $domains }}
            - {name: domain-{{ $i }}, mountPath: {{ $domain }}}
            {{- end }}
      {{- end }}
      containers:
        - name: weft
          {{- include "weft.container" . | nindent 10 }}
          # With this umask, a writer of the same group can take a flow over from its mirror.
          command: [sh, -c, umask 002 && exec weft serve --config /etc/weft/relay.json]
          {{- /* On the host's network a declared port is reserved, which would keep a new pod from starting beside the old. */}}
          {{- if not .Values.hostNetwork }}
          ports:
            - {name: weft, containerPort: {{ int .Values.port }}}
          {{- end }}
          startupProbe: {httpGet: {{ toJson $probe }}, timeoutSeconds: 5, periodSeconds: 2, failureThreshold: 60}
          readinessProbe: {httpGet: {{ toJson $probe }}, timeoutSeconds: 5}
          livenessProbe: {httpGet: {{ toJson $probe }}, timeoutSeconds: 5}
          {{- $devices := ternary dict (dict "limits" .Values.rdma.resources) (empty .Values.rdma.resources) }}
          resources: {{ mergeOverwrite (deepCopy (.Values.resources | default dict)) $devices | toJson }}
          securityContext: {{- include "weft.restrictions" . | nindent 12 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/weft, readOnly: true}
            - {name: state, mountPath: /var/lib/weft}
            {{- range $i, $domain := $domains }}
            - {name: domain-{{ $i }}, mountPath: {{ $domain }}}
            {{- end }}
            {{- range $name, $secret := $secrets }}{{ if $secret }}
            - {name: {{ $name }}, mountPath: /run/secrets/{{ $name }}, readOnly: true}
            {{- end }}{{ end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: settings
          configMap: {name: {{ .Release.Name }}}
        # These are the node's, so that routes and mirrors outlast the pod, and readers carry on.
        - name: state
          hostPath: {path: {{ .Values.state }}/{{ .Release.Namespace }}.{{ .Release.Name }}, type: DirectoryOrCreate}
        {{- range $i, $domain := $domains }}
        - name: domain-{{ $i }}
          hostPath: {path: {{ $domain }}, type: DirectoryOrCreate}
        {{- end }}
        {{- range $name, $secret := $secrets }}{{ if $secret }}
        - name: {{ $name }}
          secret: {secretName: {{ quote $secret }}, defaultMode: 288} # 0440
        {{- end }}{{ end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
