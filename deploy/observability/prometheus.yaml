global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: skillway
    scheme: https
    tls_config: {ca_file: /run/secrets/mesh-ca, server_name: router}
    authorization: {credentials_file: /run/secrets/metrics-token}
    static_configs:
      - targets: ["router-0:7401", "router-1:7401"]
