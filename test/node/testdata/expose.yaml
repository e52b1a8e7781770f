apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: stick}
spec:
  match: [{usb: {vendor: 1209, product: 0001}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: stick}
spec:
  when: hasDevice('stick')
  nodeSelector: {matchLabels: {lab.test/stick: "on"}}
  driver:
    modules: [{name: cdc_acm}]
  expose: {device: stick, nodes: [tty], path: /dev/zigbee, shares: 2}
  rollout: {force: true}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: raw}
spec:
  match: [{usb: {vendor: 1209, product: 0002}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: raw}
spec:
  when: hasDevice('raw')
  nodeSelector: {matchLabels: {lab.test/raw: "on"}}
  expose: {device: raw}
