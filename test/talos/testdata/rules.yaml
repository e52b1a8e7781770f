apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: loading}
spec:
  when: "true"
  driver: {modules: [{name: dummy}], verifyOnly: false}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: card}
spec:
  match: [{pci: {address: "0000:00:05.0"}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: passthrough}
spec:
  when: hasDevice('card')
  vfio: {device: card}
  rollout: {force: true}
