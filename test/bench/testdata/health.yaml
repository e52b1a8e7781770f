apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: sickly}
spec:
  match: [{usb: {vendor: 1209, product: 000e}}]
  # Root can write this attribute, which stands for a driver's bad news.
  health: [{name: well, attribute: avoid_reset_quirk, equals: 1}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: sickly}
spec:
  expose: {device: sickly}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: checked}
spec:
  match: [{pci: {class: 00-ff}}]
  health: [{name: enabled, attribute: enable, above: 99}]
