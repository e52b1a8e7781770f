apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: ups
  annotations:
    description: APC, CyberPower and Eaton uninterruptible power supplies
spec:
  match:
    - usb: {vendor: 051d, product: [0000, 0001, 0002, 0003]}
      attributes: {vendor: apc}
    - usb: {vendor: 0764, product: [0005, 0501, 0601]}
      attributes: {vendor: cyberpower}
    - usb: {vendor: 0463, product: [0001, ffff]}
      attributes: {vendor: eaton}
    - usb: {vendor: 0592, product: [0002, 0004]}
      attributes: {vendor: eaton}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: apc-ups
  annotations:
    description: APC uninterruptible power supplies
spec:
  match:
    - usb: {vendor: 051d, product: [0000, 0001, 0002, 0003]}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: cyberpower-ups
  annotations:
    description: CyberPower uninterruptible power supplies
spec:
  match:
    - usb: {vendor: 0764, product: [0005, 0501, 0601]}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: eaton-ups
  annotations:
    description: Eaton, MGE and Powerware uninterruptible power supplies
spec:
  match:
    - usb: {vendor: 0463, product: [0001, ffff]}
    - usb: {vendor: 0592, product: [0002, 0004]}
