# You supply the registry, with `make release`.
apiVersion: v1
kind: Namespace
metadata:
  name: hwrules
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: hwrules, namespace: hwrules}
spec:
  interval: 1h
  url: oci://registry.example.com/team/charts/hwrules
  ref: {tag: 0.2.0}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: hwrules, namespace: hwrules}
spec:
  interval: 1h
  chartRef: {kind: OCIRepository, name: hwrules}
  values:
    # A small rule can stand here. The ones in ../rules are in a ConfigMap of their own, which Flux can check the health of.
    rules:
      zigbee: |
        apiVersion: hwrules.io/v1alpha1
        kind: Rule
        metadata: {name: zigbee}
        spec:
          when: hasDevice('zigbee')
          expose: {device: zigbee, nodes: [tty], path: /dev/zigbee, distinct: true}
