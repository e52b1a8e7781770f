apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: coral-tpu
  annotations:
    description: Google Coral Edge TPU, on USB or PCIe
spec:
  match:
    # Its id changes when the first inference loads its firmware.
    - usb: {vendor: 1a6e, product: 089a}
    - usb: {vendor: 18d1, product: 9302}
    # No class: it is 0000 until the apex driver makes it 0880.
    - pci: {vendor: 1ac1, product: 089a}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: coral-usb
  annotations:
    description: Google Coral USB Accelerator, before and after its firmware loads
spec:
  match:
    # Its id changes when the first inference loads its firmware.
    - usb: {vendor: 1a6e, product: 089a}
    - usb: {vendor: 18d1, product: 9302}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: coral-pcie
  annotations:
    description: Google Coral M.2 and Mini PCIe, with or without its driver
spec:
  match:
    # No class: it is 0000 until the apex driver makes it 0880.
    - pci: {vendor: 1ac1, product: 089a}
  health:
    # A dead one reads all ones, which the apex driver shows as -89700 thousandths of a degree.
    - {name: responds, attribute: apex/*/temp, below: -40000, for: 10s}
