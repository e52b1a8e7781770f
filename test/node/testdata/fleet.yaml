apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: disk}
spec:
  match: [{pci: {vendor: 1b36, product: "0010"}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: disk-function}
spec:
  match: [{pci: {vendor: 1b36, virtualFunction: true}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: functions}
spec:
  when: hasDevice('disk')
  nodeSelector: {matchLabels: {lab.test/functions: "on"}}
  driver:
    modules: [{name: nvme}]
  sriov: {device: disk, numVFs: 2}
  vfio: {device: disk-function}
  expose: {device: disk-function}
  # Other tests have pods on the node.
  rollout: {drain: DeviceUsers, force: true}
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: tagged}
spec:
  nodeSelector: {matchLabels: {lab.test/tagged: "on"}}
  vars:
    VERSION: {expression: "annotation('lab.test/tagged-version', '1')", pattern: "[a-z0-9]+"}
  driver:
    modules: [{name: ts_kmp}]
    kernelMappings: [{regexp: ".", image: "lab.test/tagged:$(VERSION)"}]
  rollout: {drain: All, force: true}
