# docs/kubernetes.md explains the chart.

# Build the image from packaging/Containerfile. The tag is by default the chart's appVersion.
image:
  repository: weft
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The node's domain, on a tmpfs. The pod serves it, and mirrors the other nodes' flows into it.
domain: /dev/shm/mxl
# The node's folder for routes. Each release has a folder of its own in it.
state: /var/lib/weft
# Kubernetes makes a missing folder for root alone. With this, an init container opens it to the
# group below. It runs as root, with no capability. Turn it off if the nodes make both folders.
prepareFolders: true
# The user must own the mirrors, so hand them over if you change it.
user: 7460
group: 7460

# Secrets that you make, each with the key `token`. Without a control token there are no routes.
tokenSecret: weft
controlTokenSecret: weft-control

tls:
  # A Secret with tls.crt, tls.key and ca.crt, as cert-manager makes. The certificate is for
  # RELEASE.NAMESPACE.svc.CLUSTER_DOMAIN.
  secret: ""
  # With a Secret, media is encrypted too. RDMA cannot be.
  encryptMedia: true

# Media crosses only while somebody reads it.
onDemand: true

# Further keys of the configuration: at its top, in its entry of "serve", and in the entry of "pull"
# that discovers the other nodes. For example, pull: {labels: ["Camera *"], conceal: repeat}.
settings: {}
serve: {}
pull: {}
# Whole entries of "pull", for servers outside the cluster. They have the token of tokenSecret, and
# the domain above, unless they name others.
extraPulls: []

port: 7460
clusterDomain: cluster.local
hostNetwork: false
rdma:
  # What to ask of your RDMA device plugin, such as {rdma/hca: 1}. Without it, the provider is tcp.
  resources: {}

# A new pod runs beside the old one, which stops once the new one has been ready for
# minReadySeconds. That must be longer than the cluster's DNS keeps an answer.
update:
  maxSurge: 25%
  minReadySeconds: 40

# The rings of the mirrors count as the container's memory: 55 MB for each 1080p50 flow that is
# read. A limit on CPU would hold media up, so set none.
resources:
  requests: {cpu: 500m, memory: 512Mi}

# Both need the Prometheus Operator. Its Prometheus may select them by their labels.
monitoring:
  serviceMonitor: false
  alerts: false
  labels: {}

nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
priorityClassName: ""
podAnnotations: {}
podLabels: {}
extraVolumes: []
extraVolumeMounts: []
