# asklater with Valkey and PostgreSQL. docs/how-to/deploy.md explains it.
name: asklater

services:
  asklater:
    build: .
    restart: unless-stopped
    stop_grace_period: 30s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    environment:
      SLACK_BOT_TOKEN: ${SLACK_BOT_TOKEN:?set it to the bot token}
      SLACK_APP_TOKEN: ${SLACK_APP_TOKEN:?set it to the app-level token}
      PAGERDUTY_ROUTING_KEY: ${PAGERDUTY_ROUTING_KEY:-}
      ASKLATER_REDIS_URL: redis://service:${VALKEY_SERVICE_PASSWORD:?make one with openssl rand -hex 24}@valkey:6379/0
      ASKLATER_DATABASE_URL: postgresql://asklater:${POSTGRES_PASSWORD:?make one with openssl rand -hex 24}@postgres/asklater
    volumes:
      # The folder, since a mounted file would keep its old content when an editor replaces it.
      - type: bind
        source: ./config
        target: /etc/asklater
        read_only: true
        bind:
          create_host_path: false
    depends_on:
      valkey:
        condition: service_healthy
      postgres:
        condition: service_healthy

  valkey:
    image: valkey/valkey:8
    restart: unless-stopped
    command:
      - valkey-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
      - --user
      - service
      - "on"
      - ">${VALKEY_SERVICE_PASSWORD:?}"
      - allkeys
      - allchannels
      - allcommands
      # Agents get this password. With it they can ask, and can't write an answer.
      - --user
      - default
      - "on"
      - ">${VALKEY_PASSWORD:?make one with openssl rand -hex 24}"
      - "+select"
      - "(+xadd ~asklater:inbox)"
      - "(+blpop ~asklater:receipt:*)"
      - "(+get ~asklater:status:*)"
      - "(+subscribe &asklater:status:*)"
      - "(+xreadgroup +xack +xautoclaim +xrange +xgroup|create ~asklater:decisions)"
      - "(+eval +time +ping)"
      - "(+get +set +del +exists +expire +hget +hmget +hset +hdel +zadd +zrem +zrange ~asklater:worker:*)"
    environment:
      REDISCLI_AUTH: ${VALKEY_PASSWORD:?}
    ports:
      - 127.0.0.1:6479:6379 # for agents on this host
    volumes:
      - valkey:/data
    healthcheck:
      test: [CMD-SHELL, valkey-cli ping | grep -q PONG]
      interval: 5s
      start_period: 2m

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: asklater
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets up a new database listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, asklater]
      interval: 5s
      start_period: 1m

volumes:
  valkey:
  postgres:
