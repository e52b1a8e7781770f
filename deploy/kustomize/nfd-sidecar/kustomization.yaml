# Adds the source to the nfd-worker DaemonSet of NFD's own kustomize manifests.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: DaemonSet, name: nfd-worker}
    path: sidecar.yaml
