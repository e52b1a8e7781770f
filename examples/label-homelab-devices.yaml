# Name your own hardware, by the ids that lsusb, lspci -nn or `hwrules scan` print. A node that
# has the device gets feature.node.kubernetes.io/custom-<name>=true; see workloads/on-a-coral-node.yaml.
# conbee, apc-ups, intel-gpu and coral-tpu need nothing here: `hwrules show` lists the shipped Devices.
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: rtl}
spec:
  match:
    - usb: {vendor: 0bda, product: 2838}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: camera}
spec:
  match:
    # The USB video class, from any vendor.
    - usb: {class: 0e}
