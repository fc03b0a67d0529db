# Built from deploy/Dockerfile. Empty means spokework:<the chart's appVersion>.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# The name or IPv4 address under which agents and operators reach the Service: the host of
# `spokework hub init --advertise`. Empty means the Service's name inside this cluster.
host: ""

# The Secret with the files that `spokework hub init` made. The chart only mounts it,
# so no upgrade, rollback or uninstall can change or lose the keys.
keysSecret: spokework-hub-keys

replicas: 2
logLevel: info
outOfTouchAfter: 60s
certificateLifetime: 720h

login:
  # The OpenID Connect issuers that `spokework login` trusts, and the roles of their users. See docs/login.md.
  issuers: []

# One Service carries gRPC and the bundled NATS. TLS must pass through whatever is in front of it.
service:
  type: ClusterIP
  grpcPort: 8443
  natsPort: 4222
  annotations: {}
  loadBalancerSourceRanges: []

resources:
  requests: { cpu: 100m, memory: 256Mi }
  limits: { memory: 2Gi }
# How long a probe may take.
probeTimeoutSeconds: 10
# For NODE_OPTIONS, such as --max-old-space-size=1536.
nodeOptions: ""
# Lets in only what must reach the pods.
networkPolicy: true
# The NetworkPolicy peers that may read /metrics. Empty means the namespace `monitoring`.
metricsFrom: []
# NetworkPolicy egress rules. With any, the hub may dial only these, DNS and the bundled NATS. Empty limits nothing.
egress: []
# More variables for the hub, as in a pod's spec, such as HTTPS_PROXY and NO_PROXY. NATS is always dialled directly.
extraEnv: []
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []

nats:
  bundled:
    enabled: true
    # The probes need wget, which the alpine variant has.
    image: nats:2.15.1-alpine
    # That image would run as root. 0 leaves the user to the platform, as the chart does by itself on OpenShift.
    runAsUser: 1000
    # Of each volume. The store may fill 80% of it.
    storage: 10Gi
    # Empty means the cluster's default.
    storageClassName: ""
    # How often JetStream calls fsync, such as 1s. With anything but always, a power cut can lose acknowledged writes.
    syncInterval: always
    resources:
      requests: { cpu: 100m, memory: 256Mi }
    nodeSelector: {}
    tolerations: []
  # Used where bundled.enabled is false.
  existing:
    urls: []
    # Where agents reach it. Empty means urls.
    advertiseUrls: []
    # A Secret whose ca.crt signed its certificate. Empty means the hub's CA and the system's roots.
    caSecret: ""
    # Copies that JetStream keeps of the store; at most the number of servers.
    replicas: 3

# Runs `spokework follow` as a client of the hub. It gets none of the hub's keys, and no Kubernetes token.
follower:
  enabled: false
  repo: ""
  ref: main
  # The folder of documents in the repository.
  path: ""
  applySet: ""
  interval: 30s
  # The names of Secrets. This one has config.yaml, from `spokework credential create NAME --role editor`.
  configSecret: spokework-follower-config
  # password, and optionally username, for a repository over HTTPS.
  gitSecret: ""
  # ssh-privatekey and known_hosts, for one over SSH.
  sshSecret: ""
  # .dockerconfigjson, for charts in OCI registries.
  registrySecret: ""
  # repositories.yaml, as `helm repo add` writes it.
  repositorySecret: ""
  # keys.txt, with age keys for SOPS.
  sopsAgeSecret: ""
  # signing.key, from `spokework keygen`.
  signingKeySecret: ""
  # secret. With it, the Service spokework-follower takes push webhooks on port 80.
  webhookSecret: ""
  # SSH and GPG public keys. With any, only a commit that one of them has signed is applied.
  allowedSigners: ""
  # The URLs under which charts and Kustomize bases may be fetched.
  allowRepositories: []
  extraArgs: []
  extraEnv: []
  # For a cloud's workload identity, as SOPS needs for a KMS. Give it no right to read Secrets.
  serviceAccountName: ""
  # Of the volume for the repository and for rendering.
  scratchSize: 2Gi
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { memory: 2Gi }
