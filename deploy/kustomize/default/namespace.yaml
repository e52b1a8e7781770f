apiVersion: v1
kind: Namespace
metadata:
  name: hwrules
  labels:
    # Pods here mount host paths and load kernel modules.
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
