# A PodMonitor and the alerts, for the Prometheus Operator. Give them the labels that your Prometheus selects, with `labels` in your overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - monitoring.yaml
