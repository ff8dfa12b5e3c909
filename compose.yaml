# Needs ./shadowscore.toml, and a .env with your keys, POSTGRES_PASSWORD (letters and digits) and
# SHADOWSCORE_DASHBOARD_PASSWORD. See docs/operations.md.
name: shadowscore

x-scorer: &scorer
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  env_file: .env
  environment:
    SHADOWSCORE_DATABASE_URL: postgresql://shadowscore:${POSTGRES_PASSWORD:?}@postgres/shadowscore
    SHADOWSCORE_REDIS_URL: redis://redis:6379/0
    SHADOWSCORE_DASHBOARD_PASSWORD: ${SHADOWSCORE_DASHBOARD_PASSWORD:?}
    PHOENIX_COLLECTOR_ENDPOINT: http://phoenix:6006
  volumes:
    - ./shadowscore.toml:/home/scorer/shadowscore.toml:ro
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_started

services:
  poll:
    <<: *scorer
    command: poll
  work:
    <<: *scorer
    command: work
    deploy:
      replicas: 2
  monitor:
    <<: *scorer
    command: monitor
  serve:
    <<: *scorer
    command: serve --host 0.0.0.0
    ports:
      - 127.0.0.1:8377:8377

  # It carries only trace ids, which the ledger queues again, so it keeps nothing on disk.
  redis:
    image: redis:7-alpine
    command: ["redis-server", "--save", ""]
    restart: unless-stopped
  postgres:
    image: postgres:16-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: shadowscore
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    healthcheck:
      test: pg_isready -h 127.0.0.1 -U shadowscore
      interval: 3s
      retries: 20
    volumes:
      - ledger:/var/lib/postgresql/data
  phoenix:
    image: arizephoenix/phoenix:version-20.26.1
    restart: unless-stopped
    environment:
      PHOENIX_WORKING_DIR: /data
      PHOENIX_TELEMETRY_ENABLED: "false"
    ports:
      - 127.0.0.1:6006:6006
    volumes:
      - phoenix:/data

volumes:
  ledger:
  phoenix:
