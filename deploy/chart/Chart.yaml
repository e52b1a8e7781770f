apiVersion: v2
name: hwrules
description: Labels nodes by their devices, loads their drivers and runs the pods that go with them
type: application
version: 0.1.0
# Drains use the eviction API of 1.22. Without a cluster, a Helm that was built from source takes the version to be 1.20.0.
kubeVersion: ">=1.22.0-0 || 1.20.0"
annotations:
  # A container whose image or command matches this is NFD's. Both the chart and `make deploy` look for one.
  hwrules.io/nfd-containers: nfd-(worker|master)|node-feature-discovery
