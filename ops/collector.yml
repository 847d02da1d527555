# Takes the instances' traces and metrics, and logs how many came. Put your backend's exporter in place of `debug`.
receivers:
  otlp:
    protocols:
      http: {endpoint: "0.0.0.0:4318"}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 400}
  batch: {}

exporters:
  debug: {}

service:
  pipelines:
    traces: {receivers: [otlp], processors: [memory_limiter, batch], exporters: [debug]}
    metrics: {receivers: [otlp], processors: [memory_limiter, batch], exporters: [debug]}
