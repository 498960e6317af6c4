# An example: a pod that reads a flow by its id, wherever in the plant that flow is written.
#
# It gets its node's domain through a claim, not as a hostPath of its own, so that it can run in a
# namespace that enforces the `restricted` Pod Security Standard. Each namespace needs such a volume
# of its own, which an administrator makes.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: mxl-for-readers
spec:
  hostPath: {path: /dev/shm/mxl, type: Directory}
  accessModes: [ReadOnlyMany]
  capacity: {storage: 1Gi} # required, and not enforced
  storageClassName: ""
  persistentVolumeReclaimPolicy: Retain
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: mxl
spec:
  volumeName: mxl-for-readers
  accessModes: [ReadOnlyMany]
  resources:
    requests: {storage: 1Gi}
  storageClassName: ""
---
apiVersion: v1
kind: Pod
metadata:
  name: reader
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: reader
      image: weft:0.2.0
      command: [weft, record, /dev/shm/mxl, 7a1c0e52-3b4d-4f60-9a7b-0c1d2e3f4a5b]
      args: [--wait, --seconds, "2", --format, raw, --output, /dev/null, --json]
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: domain, mountPath: /dev/shm/mxl, readOnly: true}
  volumes:
    - name: domain
      persistentVolumeClaim: {claimName: mxl, readOnly: true}
