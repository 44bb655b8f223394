# A mesh on one host, with tokens and passwords. See docs/kubernetes.md.
#   stepmesh secrets ~/stepmesh-secrets
#   docker compose --env-file ~/stepmesh-secrets/compose.env up --detach
name: stepmesh

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-stepmesh: &stepmesh
  <<: *confined
  image: stepmesh:dev
  pull_policy: never
  stop_grace_period: 40s

x-auth: &auth "${AUTH_DIR:?give --env-file with the compose.env that stepmesh secrets writes}:/etc/stepmesh/auth:ro"

x-service-settings: &service-settings
  STEPMESH_AUTH_FILE: /etc/stepmesh/auth/tokens.yaml
  STEPMESH_HTTP: 0.0.0.0:7422

x-worker-settings: &worker-settings
  STEPMESH_ADDRESS: coordinator:7420
  STEPMESH_NATS: nats://worker:${NATS_WORKER_PASSWORD:?}@nats:4222

services:
  coordinator:
    <<: *stepmesh
    build: .
    command: [coordinator]
    environment:
      <<: *service-settings
      STEPMESH_LISTEN: 0.0.0.0:7420
      STEPMESH_CHECKPOINTS: checkpointsvc:7421
      STEPMESH_TOKEN: ${COORDINATOR_TOKEN:?}
      STEPMESH_NATS: nats://coordinator:${NATS_COORDINATOR_PASSWORD:?}@nats:4222
    volumes: [*auth]
    ports: ["127.0.0.1:7420:7420", "127.0.0.1:7422:7422"]

  checkpointsvc:
    <<: *stepmesh
    command: [checkpointsvc]
    environment:
      <<: *service-settings
      STEPMESH_LISTEN: 0.0.0.0:7421
      STEPMESH_REDIS: redis://:${REDIS_PASSWORD:?}@redis:6379
    volumes: [*auth]
    networks: [default, store]
    expose: ["7421", "7422"]

  nodeworker:
    <<: *stepmesh
    command: [nodeworker]
    environment:
      <<: [*service-settings, *worker-settings]
      STEPMESH_LISTEN: 0.0.0.0:7423
    volumes: [*auth]
    ports: ["127.0.0.1:7423:7423"]
    expose: ["7422"]

  toolsvc:
    <<: *stepmesh
    command: [toolsvc, --config, /etc/stepmesh/tools.yaml]
    environment:
      <<: *worker-settings
      STEPMESH_TOKEN: ${WORKER_TOKEN:?}
    volumes: ["./k8s/base/tools.yaml:/etc/stepmesh/tools.yaml:ro"]

  example-worker:
    <<: *stepmesh
    entrypoint: [example]
    environment:
      <<: *worker-settings
      STEPMESH_TOKEN: ${WORKER_TOKEN:?}

  nats:
    <<: *confined
    image: nats:2.15.3-alpine
    user: 65532:65532
    entrypoint: [nats-server, --config, /etc/nats/nats.conf]
    environment:
      COORDINATOR_PASSWORD: ${NATS_COORDINATOR_PASSWORD:?}
      WORKER_PASSWORD: ${NATS_WORKER_PASSWORD:?}
    volumes: ["./k8s/base/nats.conf:/etc/nats/nats.conf:ro"]
    tmpfs: ["/data:mode=1777"]
    expose: ["4222", "8222"]

  redis:
    <<: *confined
    image: redis:8.8-alpine
    # The image gives /data to this user, and a new volume keeps that.
    user: redis
    entrypoint: [redis-server, /etc/redis/redis.conf, --requirepass, "${REDIS_PASSWORD:?}"]
    volumes: ["./k8s/base/redis.conf:/etc/redis/redis.conf:ro", "redis:/data"]
    networks: [store]
    expose: ["6379"]
    stop_grace_period: 60s

networks:
  store: {internal: true}

volumes:
  redis:
