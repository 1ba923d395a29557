# Traces go to Jaeger, and logs to the collector's own output. Prometheus scrapes the routers itself, so pushed metrics
# are accepted and dropped; name an exporter in place of `nop` to send them elsewhere.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "0.0.0.0:4317", max_recv_msg_size_mib: 32}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 512}
  batch: {}

exporters:
  otlp/jaeger: {endpoint: "jaeger:4317", tls: {insecure: true}}
  debug: {verbosity: normal}
  nop: {}

service:
  pipelines:
    traces: {receivers: [otlp], processors: [memory_limiter, batch], exporters: [otlp/jaeger]}
    logs: {receivers: [otlp], processors: [memory_limiter, batch], exporters: [debug]}
    metrics: {receivers: [otlp], processors: [memory_limiter], exporters: [nop]}
