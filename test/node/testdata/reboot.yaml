apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: lasting}
spec:
  nodeSelector: {matchLabels: {lab.test/lasting: "on"}}
  driver:
    modules: [{name: nbd, parameters: {nbds_max: 1}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Pool
metadata: {name: exclusive}
spec:
  nodeSelector: {matchLabels: {lab.test/rdma.exclusive: "on"}}
  rdmaMode: exclusive
---
apiVersion: hwrules.io/v1alpha1
kind: Pool
metadata: {name: shared}
spec:
  nodeSelector: {matchLabels: {lab.test/rdma.shared: "on"}}
  rdmaMode: shared
