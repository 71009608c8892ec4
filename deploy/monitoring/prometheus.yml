# For a cluster outside Kubernetes. There, set the chart's podMonitor.enabled instead.
global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: headcount
    scheme: https
    tls_config: { ca_file: /etc/headcount/tls/ca.crt }
    authorization: { credentials_file: /etc/headcount/tokens/read-token }
    static_configs:
      - targets: ["coordinator-1:7433", "coordinator-2:7433", "worker-1:7433", "worker-2:7433"]
