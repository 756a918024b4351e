# The whole pipeline on one machine, to try it. Nothing here is secret or has a second copy.
#
#   docker compose up --build --detach
#   docker compose exec server sledger report usage --by account
#
# The portal is on http://127.0.0.1:9477/?token=demo

x-sledger: &sledger
  build: .
  environment:
    SLEDGER_CONFIG: /etc/sledger/sledger.toml
  depends_on:
    kafka: { condition: service_healthy }
    registry: { condition: service_started }

services:
  kafka:
    image: apache/kafka:4.2.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:9092,CONTROLLER://:9093,HOST://:19092
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:9092,HOST://127.0.0.1:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT,HOST:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:19092:19092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --list
      interval: 5s
      retries: 24

  registry:
    image: ghcr.io/aiven-open/karapace:latest
    entrypoint: [python3, -m, karapace]
    environment:
      KARAPACE_KARAPACE_REGISTRY: "true"
      KARAPACE_BOOTSTRAP_URI: kafka:9092
      KARAPACE_HOST: 0.0.0.0
      KARAPACE_PORT: 8081
      KARAPACE_ADVERTISED_HOSTNAME: registry
    depends_on:
      kafka: { condition: service_healthy }

  server:
    <<: *sledger
    command: sledger serve
    ports: ["127.0.0.1:9477:9477"]
    volumes:
      - ledger:/var/lib/sledger
      - ./deploy/compose.toml:/etc/sledger/sledger.toml:ro
    healthcheck:
      test: curl --fail http://127.0.0.1:9477/healthz
    stop_grace_period: 60s

  # Sends the demo's capture of a real cluster, and exits.
  demo:
    <<: *sledger
    working_dir: /capture
    command: sledger-agent publish sacct-by-id.txt slurm.conf gres.conf --timezone UTC --valid-from 2026-01-01
    volumes:
      - ./tests/fixtures/captures/26.05.5:/capture:ro
      - ./deploy/compose.toml:/etc/sledger/sledger.toml:ro

volumes:
  kafka:
  ledger:
