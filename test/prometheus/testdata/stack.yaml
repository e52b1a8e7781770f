# A Prometheus with the selectors that kube-prometheus-stack gives one. It also scrapes by annotations, as many do.
apiVersion: monitoring.coreos.com/v1
kind: Prometheus
metadata: {name: stack, namespace: monitoring}
spec:
  version: v2.53.3
  replicas: 0
  scrapeInterval: 2s
  evaluationInterval: 1s
  podMonitorSelector: {matchLabels: {release: stack}}
  podMonitorNamespaceSelector: {}
  ruleSelector: {matchLabels: {release: stack}}
  ruleNamespaceSelector: {}
  additionalScrapeConfigs: {name: annotations, key: jobs.yaml}
  apiserverConfig:
    host: $SERVER
    authorization: {credentialsFile: /etc/prometheus/token}
    tlsConfig: {caFile: /etc/prometheus/ca.crt}
---
# This one is listed first, and looks only in its own namespace.
apiVersion: monitoring.coreos.com/v1
kind: Prometheus
metadata: {name: a-team, namespace: monitoring}
spec:
  replicas: 0
  podMonitorSelector: {matchLabels: {release: team}}
  ruleSelector: {matchLabels: {release: team}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: prometheus, namespace: monitoring}
---
apiVersion: v1
kind: Secret
metadata: {name: annotations, namespace: monitoring}
stringData:
  jobs.yaml: |
    - job_name: annotations
      kubernetes_sd_configs:
        - role: pod
          api_server: $SERVER
          authorization: {credentials_file: /etc/prometheus/token}
          tls_config: {ca_file: /etc/prometheus/ca.crt}
      relabel_configs:
        - {action: keep, source_labels: [__meta_kubernetes_pod_annotation_prometheus_io_scrape], regex: "true"}
        - {source_labels: [__meta_kubernetes_pod_ip, __meta_kubernetes_pod_annotation_prometheus_io_port], separator: ":", target_label: __address__}
