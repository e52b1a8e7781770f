apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: card}
spec:
  match: [{pci: {address: "0000:00:05.0"}}]
---
apiVersion: hwrules.io/v1alpha1
kind: WorkloadMode
metadata: {name: card}
spec:
  values: [container, vm-passthrough]
  default: container
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: card-driver}
spec:
  when: hasDevice('card')
  nodeSelector: {matchLabels: {lab.test/card-driver: "on"}}
  mode: {card: [container]}
  driver:
    modules: [{name: e1000e}]
  workload: {spec: {containers: [{name: main, image: lab.test/busybox:1}]}}
  rollout: {force: true}
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: card-vfio}
spec:
  when: hasDevice('card')
  nodeSelector: {matchLabels: {lab.test/card-vfio: "on"}}
  mode: {card: [vm-passthrough]}
  vfio: {device: card}
  workload: {spec: {containers: [{name: main, image: lab.test/busybox:1}]}}
  rollout: {force: true}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: crowded}
spec:
  match: [{pci: {vendor: 10ec, product: 8139}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: crowded}
spec:
  when: hasDevice('crowded')
  nodeSelector: {matchLabels: {lab.test/crowded: "on"}}
  vfio: {device: crowded}
  # Other tests have pods on the node.
  rollout: {drain: None}
