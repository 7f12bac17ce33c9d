# A fleet on one machine. docs/deploy.md says what to put in .env.
name: drover

x-role: &role
  build: .
  env_file: .env
  environment:
    DROVER_REDIS_URL: redis://:${REDIS_PASSWORD:?put one in .env, from openssl rand -hex 16}@redis:6379
    DROVER_API_TOKEN: ${DROVER_API_TOKEN:?put one in .env, from openssl rand -hex 16}
    DROVER_BLOBS_URL: ${DROVER_BLOBS_URL:-file:///var/lib/drover-blobs}
    DROVER_LISTEN: ":7420"
    DROVER_MONITOR_LISTEN: ":7420"
    DROVER_WORKER_DRAIN_TIMEOUT: 120s
    # .env has it, and agents' commands would inherit it.
    REDIS_PASSWORD: ""
  volumes: [blobs:/var/lib/drover-blobs]
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  depends_on:
    redis: {condition: service_healthy}
  healthcheck:
    test: [CMD, curl, -fsS, "http://127.0.0.1:7420/readyz"]
    interval: 10s

services:
  worker:
    <<: *role
    command: [worker]
    stop_grace_period: 150s
    volumes: [workspaces:/var/lib/drover, blobs:/var/lib/drover-blobs]

  scheduler:
    <<: *role
    command: [scheduler]

  server:
    <<: *role
    command: [server]
    ports: ["127.0.0.1:7420:7420"]

  redis:
    image: redis:7.2-alpine
    command: [
      redis-server, --requirepass, "${REDIS_PASSWORD}",
      --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction,
      --hash-max-listpack-value, "1024",
    ]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    restart: unless-stopped
    volumes: [redis:/data]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 2s
      start_period: 1m

volumes:
  blobs:
  redis:
  workspaces:
