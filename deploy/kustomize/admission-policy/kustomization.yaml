# Keeps kubelets off the controller's labels and annotations, and each nfd-worker to its own node. It needs Kubernetes 1.30 or later.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - admission-policy.yaml
