apiVersion: 1
providers:
  - {name: skillway, type: file, options: {path: /etc/grafana/dashboards}}
