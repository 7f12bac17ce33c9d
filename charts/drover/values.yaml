# No image is published: build the Dockerfile, and push it where the cluster can pull.
image:
  repository: drover
  tag: "" # Unset: the chart's appVersion.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# drover's config.yaml, for every role. It becomes a ConfigMap, so keep secrets out of it.
config: {}
# Secrets whose keys become variables of every role, such as DROVER_API_KEY.
envFromSecrets: []

# A Secret of yours with the keys api-token and redis-url, and for the chart's own
# Redis also redis-password. Unset: the chart makes one, and keeps it over upgrades.
existingSecret: ""

# Where runs' files, attachments and finished journals are kept. With neither a url nor
# a claim, runs' files are in Redis, which works on any cluster but holds only small ones.
blobs:
  # s3://BUCKET/PREFIX, with an optional ?endpoint=URL. Give AWS_ACCESS_KEY_ID and
  # AWS_SECRET_ACCESS_KEY through envFromSecrets, or a role through serviceAccountName.
  url: ""
  # Or a claim that every pod mounts. On several nodes it must be ReadWriteMany.
  existingClaim: ""
  # How much of Redis they may take otherwise, and at most a quarter of its maxmemory.
  redisMaxMB: 256

# A pod for each run, in a namespace of its own: see docs/kubernetes.md. Without it, commands run in the workers' pods.
# The image, limits, runtime class, node selector and so on are the terminal.* settings in config.
sandboxes:
  enabled: false
  namespace: "" # Unset: NAMESPACE-NAME-sandboxes.
  # Uninstalling removes a namespace that the chart has made, with all that is in it.
  createNamespace: true
  podSecurityLevel: restricted
  # A pod's metadata and spec, merged into each. Its container is named sandbox.
  podTemplate: {}
  # A ResourceQuota's hard limits, such as {pods: 100}. Runs beyond them wait.
  quota: {}
  # Have a node's drain wait until its runs end. Otherwise they go on in new pods, from their checkpoints.
  disruptionBudget: false
  # Nothing may connect to a sandbox. It may reach DNS on any address, and every address outside blockedCIDRs.
  networkPolicy:
    enabled: true
    # These must cover the cluster's pods, Services and nodes, and a Redis or blob store of your own.
    blockedCIDRs: [10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16, 100.64.0.0/10, 169.254.0.0/16, "fc00::/7", "fe80::/10"]
    # More rules, as in a NetworkPolicy, such as one for a package mirror.
    egress: []

# Every role starts from these, and may set each of them for itself.
defaults:
  replicas: 1
  env: [] # As in a container.
  resources:
    requests: {cpu: 50m, memory: 64Mi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podAnnotations: {}
  volumes: []
  volumeMounts: []
  # With none, a pod gets no token for the cluster's API, except a worker that makes sandboxes.
  serviceAccountName: ""
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}

# Every pool of workers starts from these too.
workerDefaults:
  concurrency: 32
  # How long a stopping worker waits for its runs' calls in progress.
  drainSeconds: 120
  # A claim for drover's home, where the local backend keeps workspaces. Several
  # replicas need it ReadWriteMany. Unset: workspaces end with their pod.
  existingClaim: ""
  resources:
    requests: {cpu: 250m, memory: 512Mi}
  autoscaling:
    enabled: false
    minReplicas: 1
    maxReplicas: 10

# The pools by name, each with its queues and their weights. null removes one.
workers:
  default:
    queues: ["default:4", "cron:4", "kanban:3", "batch:1"]

scheduler: {}

server:
  service:
    type: ClusterIP
    port: 7420

# One Redis on one volume. Without it, existingSecret must name yours.
redis:
  enabled: true
  image: redis:7.2-alpine
  maxmemory: 1gb
  storage: 8Gi
  storageClassName: ""
  # Rewriting its log can take as much memory again as its data.
  resources:
    requests: {cpu: 100m, memory: 1Gi}
    limits: {memory: 2Gi}

# Each pool, the scheduler and the server get a budget of their own.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}

# For pools with autoscaling, which needs KEDA and a Prometheus that scrapes the fleet.
keda:
  prometheusAddress: ""
  # The labels that tell this fleet's series from others. Unset: those of the ServiceMonitor.
  selector: ""
