# The controller, and the source as its own DaemonSet, in the namespace hwrules.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - ../controller
  - source.yaml
