# Let a change disrupt several nodes at once. Nodes in no pool go one at a time.
# A node in both pools is never disrupted, and `hwrules status` says why.
apiVersion: hwrules.io/v1alpha1
kind: Pool
metadata: {name: workers}
spec:
  nodeSelector:
    matchLabels: {node-role.kubernetes.io/worker: ""}
  maxUnavailable: 2
---
apiVersion: hwrules.io/v1alpha1
kind: Pool
metadata: {name: edge}
spec:
  nodeSelector:
    matchLabels: {example.com/site: edge}
  # Rounded down, but never to 0.
  maxUnavailable: "25%"
