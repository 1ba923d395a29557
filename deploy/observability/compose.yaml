# Adds a collector, Jaeger, Prometheus and Grafana to the cluster in ../compose.yaml, which its paths are relative to.
#
#   export METRICS_TOKEN=$(skillway token create prometheus --role operator --skills '*' \
#       --credentials deploy/secrets/credentials/credentials.toml)
#   export MESH_CA=$(cat deploy/secrets/clients/ca.pem) GRAFANA_PASSWORD=... OWNER=$(id -u):$(id -g)
#   docker compose -f deploy/compose.yaml -f deploy/observability/compose.yaml up --wait

x-pushing: &pushing
  environment:
    SKILLWAY_OTLP: http://collector:4317

services:
  router-0: *pushing
  router-1: *pushing

  collector:
    image: otel/opentelemetry-collector:0.120.0
    restart: unless-stopped
    command: [--config=/etc/collector.yaml]
    volumes: ["./observability/collector.yaml:/etc/collector.yaml:ro"]
    # For the spans of agents on this machine.
    ports: ["127.0.0.1:4317:4317"]

  jaeger:
    image: jaegertracing/all-in-one:1.66.0
    restart: unless-stopped
    environment: {MEMORY_MAX_TRACES: "100000"}
    ports: ["127.0.0.1:16686:16686"]

  prometheus:
    image: prom/prometheus:v2.53.3
    restart: unless-stopped
    secrets: [metrics-token, mesh-ca]
    volumes:
      - ./observability/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./observability/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:11.5.2
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set GRAFANA_PASSWORD for the user admin}
    volumes:
      - ./observability/grafana/datasources.yaml:/etc/grafana/provisioning/datasources/skillway.yaml:ro
      - ./observability/grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/skillway.yaml:ro
      - ./observability/grafana/dashboard.json:/etc/grafana/dashboards/skillway.json:ro
    ports: ["127.0.0.1:3000:3000"]

secrets:
  metrics-token: {environment: METRICS_TOKEN}
  mesh-ca: {environment: MESH_CA}

volumes:
  prometheus:
