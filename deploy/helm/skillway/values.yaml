# Built from deploy/Dockerfile, and pushed to where the cluster can pull it.
image: skillway:0.1.0
imagePullSecrets: []

# The chart holds no secret. It mounts the Secrets PREFIX-registry, -router, -worker, -credentials and -etcd, each made
# from the folder of that name that deploy/make-secrets writes. By default PREFIX is the name of the release.
secretPrefix: ""

etcd:
  # The https:// URLs of a cluster that you run. Without any, the chart runs three members.
  endpoints: []
  # Any image with `etcd` on its PATH; by default the one above.
  image: ""
  storage: 8Gi
  storageClassName: ""
  # The leading registry compacts every 30 seconds; this is for when none does.
  compactionRetention: 1h
  resources:
    requests: {cpu: 200m, memory: 512Mi}

# The registry, the router and each group of workers also take `image`, `envFrom`, `volumes`, `volumeMounts`,
# `podAnnotations`, `nodeSelector` and `tolerations`. `settings` are the command's flags, as in `lease-ttl: 10s`.
registry:
  # Two or three.
  replicas: 2
  settings: {}
  resources:
    requests: {cpu: 100m, memory: 256Mi}

router:
  replicas: 2
  settings:
    cores: 2
  resources:
    requests: {cpu: "1", memory: 768Mi}
  # The Service's spec. With no cluster IP its name resolves to every router, and clients fail over by themselves.
  service:
    clusterIP: None

# How long routers and workers wait for running calls when they are stopped.
drainSeconds: 60

# What every group of workers has unless it says otherwise.
worker:
  enabled: true
  # The PATHs of `skillway worker`: in an image of your own, on a volume, or git libraries as URL@TAG.
  paths: [/skills]
  replicas: 2
  settings: {}
  resources:
    requests: {cpu: 250m, memory: 256Mi}
  # Scripts run in a sandbox of their own, which has to make namespaces and mount /proc. This allows that, inside a
  # user namespace (Kubernetes 1.33). Without it, a script runs only with the setting `no-sandbox: true`.
  sandbox: false
  autoscaling:
    # `none`; `cpu`, with a HorizontalPodAutoscaler; or `calls`, with KEDA, which can scale skills that have a
    # `cold_start` to zero.
    by: cpu
    minReplicas: 2
    maxReplicas: 10
    cpuPercent: 70
    # For `calls`: a Prometheus that scrapes the routers, a regular expression for the group's skills, and how many
    # waiting and running calls one worker should have.
    prometheus: ""
    skills: ".+"
    callsPerWorker: 20

# The groups, each a Deployment.
workers:
  stable: {}
  canary:
    enabled: false
    replicas: 1
    autoscaling: {by: none}
