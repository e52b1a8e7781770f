# Disruptive changes wait until you open a window on some nodes, then go three at a time:
#   kubectl label node NODE... example.com/maintenance=open
apiVersion: hwrules.io/v1alpha1
kind: Pool
metadata: {name: in-maintenance}
spec:
  nodeSelector:
    matchLabels: {example.com/maintenance: open}
  maxUnavailable: 3
---
apiVersion: hwrules.io/v1alpha1
kind: Pool
metadata: {name: paused}
spec:
  nodeSelector:
    matchExpressions:
      - {key: example.com/maintenance, operator: NotIn, values: [open]}
  maxUnavailable: 0
