# Two gateways that share their counters in Redis and their accounts in PostgreSQL. See docs/deploying.md.

name: querygate

x-gateway: &gateway
  build: { context: .., dockerfile: deploy/Dockerfile }
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  # Longer than `shutdown.grace`, so that calls in flight finish.
  stop_grace_period: 40s
  environment:
    UPSTREAM_URL: ${UPSTREAM_URL:?give the URL of your GraphQL server}
    API_KEY: ${API_KEY:?make a key for the first account with openssl rand -hex 24}
    ADMIN_TOKEN: ${ADMIN_TOKEN:?make a token for the admin API with openssl rand -hex 24}
    POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password of letters and digits}
  extra_hosts: ["host.docker.internal:host-gateway"]
  # Folders, not files, so that a file that an editor replaces is seen and reloaded.
  volumes:
    - ./config:/etc/querygate/config:ro
    - ./queries:/etc/querygate/queries:ro
  depends_on:
    redis: { condition: service_healthy }
    postgres: { condition: service_healthy }

services:
  gateway-1:
    <<: *gateway
    ports: ["127.0.0.1:8081:8080", "127.0.0.1:9091:9090"]

  gateway-2:
    <<: *gateway
    ports: ["127.0.0.1:8082:8080", "127.0.0.1:9092:9090"]

  redis:
    image: redis:7-alpine
    restart: unless-stopped
    # Nothing is saved: quotas of a day or longer are restored from PostgreSQL.
    command: [redis-server, --save, "", --maxmemory-policy, noeviction]
    healthcheck: { test: [CMD, redis-cli, ping], interval: 2s, retries: 15 }

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: querygate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck: { test: [CMD, pg_isready, -h, 127.0.0.1, -U, querygate], interval: 2s, retries: 15 }

volumes:
  postgres:
