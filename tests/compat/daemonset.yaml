# The example of release 0.1.0, whose users must be able to go on with it.
#
# Build an image with `weft` in it and name it below. Then make the token, once:
#   kubectl create secret generic weft --from-literal=token="$(openssl rand -hex 32)"
#
# A missing /dev/shm/mxl is made as root, so have each node make it at boot if its writers are
# others. A new token or relay.json takes effect on SIGHUP, or on `kubectl rollout restart`.
apiVersion: v1
kind: ConfigMap
metadata:
  name: weft
data:
  relay.json: |
    {
      "version": 1,
      "listen": "0.0.0.0:7460",
      "token_file": "/run/secrets/weft/token",
      "serve": [{"domain": "/dev/shm/mxl"}],
      "pull": [{"url": "http://studio.example:7460", "domain": "/dev/shm/mxl-studio",
                "token_file": "/run/secrets/weft/token", "labels": ["Camera *"]}]
    }
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: weft
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: weft}
  template:
    metadata:
      labels: {app.kubernetes.io/name: weft}
    spec:
      # A server dials each mirror at a port of its own, and RDMA needs the node's addresses.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      containers:
        - name: weft
          image: weft:0.1.0
          command: [weft, serve, --config, /etc/weft/relay.json]
          ports:
            - {name: http, containerPort: 7460}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          resources:
            # Mirrors' rings count as this container's memory: 55 MB for each 1080p50 flow.
            # For verbs or efa, also ask for the resource of your RDMA device plugin.
            requests: {cpu: "1", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [IPC_LOCK]}
          volumeMounts:
            - {name: domains, mountPath: /dev/shm}
            - {name: settings, mountPath: /etc/weft, readOnly: true}
            - {name: token, mountPath: /run/secrets/weft, readOnly: true}
      volumes:
        # The node's, so that mirrors outlast the pod and their readers carry on.
        - name: domains
          hostPath: {path: /dev/shm, type: Directory}
        - name: settings
          configMap: {name: weft}
        - name: token
          secret: {secretName: weft}
