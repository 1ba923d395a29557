# Three etcd members, two registries, two routers and two workers, with TLS and tokens on every hop.
#
#   deploy/make-secrets deploy/secrets localhost,router,registry etcd-0,etcd-1,etcd-2
#   OWNER=$(id -u):$(id -g) docker compose -f deploy/compose.yaml up --wait
name: skillway

x-image: &image
  image: skillway:0.1.0
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped

x-etcd: &etcd
  <<: *image
  entrypoint: [etcd]
  # It has to read OWNER's secrets, and write in a new volume.
  user: "0:0"

x-etcd-settings: &etcd-settings
  ETCD_DATA_DIR: /var/lib/etcd/data
  ETCD_INITIAL_CLUSTER: etcd-0=https://etcd-0:2380,etcd-1=https://etcd-1:2380,etcd-2=https://etcd-2:2380
  ETCD_LISTEN_CLIENT_URLS: https://0.0.0.0:2379
  ETCD_LISTEN_PEER_URLS: https://0.0.0.0:2380
  ETCD_AUTO_COMPACTION_RETENTION: 1h
  ETCD_CLIENT_CERT_AUTH: "true"
  ETCD_TRUSTED_CA_FILE: /etc/skillway/etcd/ca.pem
  ETCD_CERT_FILE: /etc/skillway/etcd/server.pem
  ETCD_KEY_FILE: /etc/skillway/etcd/server.key
  ETCD_PEER_CLIENT_CERT_AUTH: "true"
  ETCD_PEER_TRUSTED_CA_FILE: /etc/skillway/etcd/ca.pem
  ETCD_PEER_CERT_FILE: /etc/skillway/etcd/server.pem
  ETCD_PEER_KEY_FILE: /etc/skillway/etcd/server.key

x-skillway: &skillway
  <<: *image
  user: ${OWNER:?set OWNER to the uid:gid that owns the secrets}
  init: true
  read_only: true
  tmpfs: ["/tmp", "/var/lib/skillway:exec,mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Longer than --drain-time.
  stop_grace_period: 70s
  # A server prints one line, once it is ready.
  entrypoint: [sh, -c, 'exec skillway "$$@" >/tmp/ready', skillway]
  healthcheck: {test: [CMD, test, -s, /tmp/ready], interval: 2s, start_period: 5m}

x-router: &router
  <<: *skillway
  command: [router, --config=/etc/skillway/router/router.toml]
  environment:
    SKILLWAY_LISTEN: 0.0.0.0:7400
    SKILLWAY_HTTP: 0.0.0.0:7401
    SKILLWAY_REGISTRY: https://registry:7410
  volumes:
    - ${SECRETS:-./secrets}/router:/etc/skillway/router:ro
    - ${SECRETS:-./secrets}/credentials:/etc/skillway/credentials:ro
  networks: {default: {aliases: [router]}}
  depends_on: [registry]

services:
  etcd-0:
    <<: *etcd
    command: [--name=etcd-0, "--advertise-client-urls=https://etcd-0:2379", "--initial-advertise-peer-urls=https://etcd-0:2380"]
    environment: *etcd-settings
    volumes: ["etcd-0:/var/lib/etcd", "${SECRETS:-./secrets}/etcd:/etc/skillway/etcd:ro"]
  etcd-1:
    <<: *etcd
    command: [--name=etcd-1, "--advertise-client-urls=https://etcd-1:2379", "--initial-advertise-peer-urls=https://etcd-1:2380"]
    environment: *etcd-settings
    volumes: ["etcd-1:/var/lib/etcd", "${SECRETS:-./secrets}/etcd:/etc/skillway/etcd:ro"]
  etcd-2:
    <<: *etcd
    command: [--name=etcd-2, "--advertise-client-urls=https://etcd-2:2379", "--initial-advertise-peer-urls=https://etcd-2:2380"]
    environment: *etcd-settings
    volumes: ["etcd-2:/var/lib/etcd", "${SECRETS:-./secrets}/etcd:/etc/skillway/etcd:ro"]

  registry:
    <<: *skillway
    deploy: {replicas: 2}
    command: [registry, --config=/etc/skillway/registry/registry.toml]
    environment:
      SKILLWAY_LISTEN: 0.0.0.0:7410
      SKILLWAY_ETCD: https://etcd-0:2379,https://etcd-1:2379,https://etcd-2:2379
    volumes:
      - ${SECRETS:-./secrets}/registry:/etc/skillway/registry:ro
      - ${SECRETS:-./secrets}/credentials:/etc/skillway/credentials:ro
    depends_on: [etcd-0, etcd-1, etcd-2]

  router-0:
    <<: *router
    ports: ["127.0.0.1:7400:7400", "127.0.0.1:7401:7401"]
  router-1:
    <<: *router
    ports: ["127.0.0.1:7402:7400", "127.0.0.1:7403:7401"]

  worker:
    <<: *skillway
    deploy: {replicas: 2}
    entrypoint: [sh, -c, 'exec skillway "$$@" --advertise "$$(hostname -i)" >/tmp/ready', skillway]
    command: [worker, /skills, --config=/etc/skillway/worker/worker.toml]
    environment:
      SKILLWAY_LISTEN: 0.0.0.0:7420
      SKILLWAY_REGISTRY: https://registry:7410
    volumes:
      - ${SECRETS:-./secrets}/worker:/etc/skillway/worker:ro
      - ${SKILLS:-../examples/skills}:/skills:ro
    # Scripts run in a sandbox of their own, which has to make namespaces and mount /proc.
    security_opt: ["no-new-privileges:true", seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
    depends_on: [registry]

volumes:
  etcd-0:
  etcd-1:
  etcd-2:
