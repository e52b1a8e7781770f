# Change production one node at a time, and development by halves.
apiVersion: hwrules.io/v1alpha1
kind: Pool
metadata: {name: production}
spec:
  nodeSelector:
    matchLabels: {example.com/environment: production, example.com/rdma: "true"}
  maxUnavailable: 1
  rdmaMode: exclusive
---
apiVersion: hwrules.io/v1alpha1
kind: Pool
metadata: {name: development}
spec:
  nodeSelector:
    matchLabels: {example.com/environment: development}
  maxUnavailable: "50%"
