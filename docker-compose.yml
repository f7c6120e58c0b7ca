# PostgreSQL -> Debezium -> Kafka -> hbase-sink -> HBase, watched by Prometheus.
#
#   docker compose up --build -d
#   docker compose exec postgres psql -U postgres shop -c "UPDATE orders SET status = 'PAID'"
#   docker compose exec hbase java @jvm.options Probe show shop:orders
#
# Prometheus is on http://127.0.0.1:9090. No other port is published.
services:
  postgres:
    image: postgres:17
    command: postgres -c wal_level=logical
    environment:
      POSTGRES_DB: shop
      POSTGRES_PASSWORD: example
    volumes:
      - ./conf/compose/shop.sql:/docker-entrypoint-initdb.d/shop.sql:ro

  kafka:
    image: apache/kafka:4.1.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1

  debezium:
    image: quay.io/debezium/connect:3.3
    depends_on: [kafka, postgres]
    restart: on-failure
    environment:
      BOOTSTRAP_SERVERS: kafka:9092
      GROUP_ID: debezium
      CONFIG_STORAGE_TOPIC: debezium.configs
      OFFSET_STORAGE_TOPIC: debezium.offsets
      STATUS_STORAGE_TOPIC: debezium.statuses

  register-connector:
    image: curlimages/curl:8.11.1
    depends_on: [debezium]
    command: >-
      --fail --retry 60 --retry-delay 3 --retry-all-errors -X PUT --json @/connector.json
      http://debezium:8083/connectors/shop/config
    volumes:
      - ./conf/compose/connector.json:/connector.json:ro

  hbase:
    build:
      context: .
      target: hbase
    hostname: hbase

  hbase-sink:
    build: .
    depends_on: [kafka, hbase]
    volumes:
      - ./conf/compose/hbase-sink.toml:/etc/hbase-sink/hbase-sink.toml:ro

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./conf/compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./conf/prometheus-alerts.yml:/etc/prometheus/prometheus-alerts.yml:ro
