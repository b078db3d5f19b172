# Put the four secrets in .env first; docs/deployment.md has a command that does.
name: rp-dag

services:
  rp-dag:
    build: .
    restart: unless-stopped
    stop_grace_period: 15s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    ports: ["127.0.0.1:8470:8470"]
    env_file: [{path: .env, required: false}]
    environment:
      # Fixed, since the ports and servers in this file depend on them.
      RP_DAG_BIND: 0.0.0.0:8470
      RP_DAG_DATABASE_URL: postgresql://rp_dag:${POSTGRES_PASSWORD:?set it in .env}@postgres/rp_dag
      RP_DAG_CACHE_URL: redis://:${VALKEY_PASSWORD:?set it in .env}@valkey:6379
      RP_DAG_BUS_URL: nats://rp_dag:${NATS_PASSWORD:?set it in .env}@nats:4222
      # These may also come from the shell or --env-file. A check on tokens must never be dropped.
      ACCESS_JWT_SECRET: ${ACCESS_JWT_SECRET:?set it in .env}
      ACCESS_JWT_PUBLIC_JWKS:
      ACCESS_JWT_JWKS_URL:
      ACCESS_JWT_JWKS_REFRESH:
      ACCESS_JWT_ISSUER:
      ACCESS_JWT_AUDIENCE:
      ACCESS_JWT_GRANTS_CLAIM:
      ACCESS_JWT_ACTOR_CLAIM:
      ACCESS_JWT_ROLES_CLAIM:
      ACCESS_JWT_ROLE_MAP:
      RP_DAG_SCOPE:
      RP_DAG_MAX_RUNS:
      WORKFLOWS:
      WORKFLOW_DIGESTS:
      WORKFLOW_ENDPOINTS:
      MODULE_PROXY:
    depends_on:
      postgres: {condition: service_healthy}
      valkey: {condition: service_healthy}
      nats: {condition: service_started}

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: rp_dag
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the image's first start runs a temporary server on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, rp_dag]
      interval: 5s
      retries: 12

  # Runtimes write to the cache and listen on the bus, so these two are published.
  valkey:
    image: valkey/valkey:8-alpine
    restart: unless-stopped
    command: [valkey-server, --appendonly, "yes", --requirepass, "${VALKEY_PASSWORD:?set it in .env}"]
    ports: ["127.0.0.1:8479:6379"]
    volumes: ["valkey:/data"]
    environment:
      REDISCLI_AUTH: ${VALKEY_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD-SHELL, valkey-cli ping | grep -q PONG]
      interval: 5s

  nats:
    image: nats:2-alpine
    restart: unless-stopped
    command: [nats-server, --jetstream, --store_dir, /data, --http_port, "8222", --user, rp_dag, --pass, "${NATS_PASSWORD:?set it in .env}"]
    ports: ["127.0.0.1:8422:4222"]
    volumes: ["nats:/data"]
    healthcheck:
      # -Y off: not through a proxy that the environment names.
      test: [CMD, wget, -q, -Y, "off", --spider, "http://127.0.0.1:8222/healthz"]
      interval: 5s

volumes:
  postgres:
  valkey:
  nats:
