# Set ib_core's netns_mode. A node where it cannot be changed in place is drained and rebooted,
# once, and no more than maxUnavailable nodes at a time.
apiVersion: hwrules.io/v1alpha1
kind: Pool
metadata: {name: training}
spec:
  nodeSelector:
    matchLabels: {example.com/accelerator: gpu}
    matchExpressions:
      - {key: example.com/nic, operator: In, values: [mellanox, intel]}
  maxUnavailable: 2
  # Each RDMA device belongs to one network namespace.
  rdmaMode: exclusive
---
apiVersion: hwrules.io/v1alpha1
kind: Pool
metadata: {name: storage}
spec:
  nodeSelector:
    matchLabels: {example.com/storage: "true"}
  # Every network namespace sees every RDMA device.
  rdmaMode: shared
