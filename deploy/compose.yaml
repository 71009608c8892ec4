# Two coordinators and three workers on etcd and an S3 server, all on one machine.
#
#   export HEADCOUNT_TOKEN=$(openssl rand -hex 24) S3_PASSWORD=$(openssl rand -hex 24)
#   docker compose -f deploy/compose.yaml up --detach --wait
#   export HEADCOUNT_SERVER=http://127.0.0.1:7433,http://127.0.0.1:7434
#
# Traffic is plaintext, so it stays on Compose's own network and on the host's loopback.
name: headcount

x-settings: &settings
  HEADCOUNT_DATA: s3://headcount/data
  HEADCOUNT_ETCD: http://etcd:2379
  HEADCOUNT_LISTEN: 0.0.0.0:7433
  HEADCOUNT_TOKEN: ${HEADCOUNT_TOKEN:?set it to a secret of your own}
  HEADCOUNT_ALLOW_PLAINTEXT: "true"
  HEADCOUNT_MEMORY_LIMIT: ${NODE_MEMORY:-2GB}
  AWS_ENDPOINT: http://minio:9000
  AWS_REGION: us-east-1
  AWS_ACCESS_KEY_ID: headcount
  AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?set it to a secret of your own}

x-node: &node
  image: headcount:0.1.0
  pull_policy: never
  environment: *settings
  depends_on: [etcd, minio]
  restart: unless-stopped
  stop_grace_period: 40s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-coordinator: &coordinator
  <<: *node
  healthcheck:
    test: [CMD, headcount, status, --server, "http://localhost:7433"]
    interval: 5s
    start_period: 1m

x-worker: &worker
  <<: *node
  environment:
    <<: *settings
    HEADCOUNT_CACHE_DIR: /var/cache/headcount

services:
  etcd:
    image: registry.k8s.io/etcd:3.5.21-0
    command:
      - etcd
      - --data-dir=/var/lib/etcd
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
      - --listen-peer-urls=http://localhost:2380
      - --auto-compaction-retention=1h
    volumes: ["etcd:/var/lib/etcd"]
    restart: unless-stopped

  minio:
    image: quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z
    entrypoint: [sh, -c]
    command: ["mkdir -p /var/lib/minio/headcount && exec minio server --address 0.0.0.0:9000 /var/lib/minio"]
    environment:
      MINIO_ROOT_USER: headcount
      MINIO_ROOT_PASSWORD: ${S3_PASSWORD}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    volumes: ["minio:/var/lib/minio"]
    restart: unless-stopped

  coordinator-1:
    <<: *coordinator
    build: { context: .., dockerfile: deploy/Dockerfile }
    command: [coordinator, --advertise, "coordinator-1:7433"]
    ports: ["127.0.0.1:7433:7433"]

  coordinator-2:
    <<: *coordinator
    command: [coordinator, --advertise, "coordinator-2:7433"]
    ports: ["127.0.0.1:7434:7433"]

  worker-1:
    <<: *worker
    command: [worker, --advertise, "worker-1:7433"]
    volumes: ["cache-1:/var/cache/headcount"]

  worker-2:
    <<: *worker
    command: [worker, --advertise, "worker-2:7433"]
    volumes: ["cache-2:/var/cache/headcount"]

  worker-3:
    <<: *worker
    command: [worker, --advertise, "worker-3:7433"]
    volumes: ["cache-3:/var/cache/headcount"]

volumes:
  etcd:
  minio:
  cache-1:
  cache-2:
  cache-3:
