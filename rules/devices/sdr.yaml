apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: rtl-sdr
  annotations:
    description: RTL2832U software-defined radios
spec:
  match:
    - usb: {vendor: 0bda, product: [2832, 2838]}
