apiVersion: hwrules.io/v1alpha1
kind: Pool
metadata: {name: canary}
spec:
  nodeSelector: {matchLabels: {stage: canary}}
---
apiVersion: hwrules.io/v1alpha1
kind: Pool
metadata: {name: production}
spec:
  nodeSelector: {matchLabels: {stage: production}}
  after: [canary]
  soak: $SOAK
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: driver}
spec:
  nodeSelector: {matchExpressions: [{key: stage, operator: Exists}]}
  driver: {modules: [{name: accel}], kernelMappings: [{regexp: ., image: $IMAGE}]}
  rollout: {resources: [example.com/accelerator]}
