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
  driver:
    modules: [{name: cdc_acm}]
  expose: {device: stick, nodes: [tty], path: /dev/zigbee}
---
# This has no Rule. A plain DaemonSet selects on its label.
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: plain}
spec:
  match: [{usb: {vendor: 1209, product: 0002}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: unfollowed}
spec:
  match: [{usb: {vendor: 1209, product: 0003}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: unfollowed}
spec:
  when: hasDevice('unfollowed')
  expose: {device: unfollowed}
