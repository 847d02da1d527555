# Postgres, a proxy, two webhook instances, two workers and a collector. The secrets come from ops/.env.
name: onceward

x-instance: &instance
  build: {context: .., dockerfile: ops/Dockerfile}
  environment:
    ONCEWARD_DATABASE_URL: postgresql://onceward@postgres/onceward
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in ops/.env}  # outside the URL, where it would need escaping
    ONCEWARD_API_KEY: ${ONCEWARD_API_KEY:?set it in ops/.env}
    ONCEWARD_ENCRYPTION_KEY: ${ONCEWARD_ENCRYPTION_KEY:?set it in ops/.env}
    ONCEWARD_PUBLIC_URL: ${ONCEWARD_PUBLIC_URL:-http://127.0.0.1:5678}
    # Wherever Docker puts the network. No instance has a published port, so callers come through the proxy.
    ONCEWARD_TRUSTED_PROXIES: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
    OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
  depends_on:
    postgres: {condition: service_healthy}
    collector: {condition: service_started}
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 30s

x-webhook: &webhook
  <<: *instance
  command: [serve, --host, 0.0.0.0, --role, webhook]

x-worker: &worker
  <<: *instance
  command: [serve, --host, 0.0.0.0, --role, worker]

services:
  # Services and not replicas, so that they can be replaced one at a time.
  webhook-1: *webhook
  webhook-2: *webhook
  worker-1: *worker
  worker-2: *worker

  proxy:
    image: nginx:1.28
    ports: ["127.0.0.1:5678:8080"]
    volumes:
      - ./nginx/compose.conf:/etc/nginx/nginx.conf:ro
      - ./nginx/proxy.conf:/etc/nginx/proxy.conf:ro
    depends_on:
      webhook-1: {condition: service_healthy}
      webhook-2: {condition: service_healthy}
    restart: unless-stopped
    stop_grace_period: 30s

  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: onceward
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in ops/.env}
    volumes: ["postgres:/var/lib/postgresql"]
    shm_size: 256mb
    healthcheck:
      # Over TCP, because the server that sets up a new volume answers on the socket and then stops.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, onceward]
      interval: 2s
      start_period: 60s
    restart: unless-stopped
    stop_grace_period: 60s

  collector:
    image: otel/opentelemetry-collector:0.135.0
    volumes: ["./collector.yml:/etc/otelcol/config.yaml:ro"]
    restart: unless-stopped

volumes:
  postgres:
