# Keeps kubelets off the controller's labels and annotations. It needs Kubernetes 1.30 or later.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - admission-policy.yaml
