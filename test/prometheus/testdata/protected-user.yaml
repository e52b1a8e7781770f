apiVersion: apps/v1
kind: Deployment
metadata: {name: user, namespace: default}
spec:
  selector: {matchLabels: {app: user}}
  template:
    metadata: {labels: {app: user}}
    spec:
      nodeName: production
      containers: [{name: main, image: user, resources: {limits: {example.com/accelerator: 1}}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: user, namespace: default}
spec:
  minAvailable: 1
  selector: {matchLabels: {app: user}}
