apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: sriov-nic
  annotations:
    description: Ethernet and InfiniBand ports that can make SR-IOV virtual functions
spec:
  match:
    # Disks and crypto engines have SR-IOV too.
    - pci: {class: 02, sriov: true}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: mellanox-nic
  annotations:
    description: NVIDIA (Mellanox) ConnectX and BlueField ports, and their virtual functions
spec:
  match:
    # Older InfiniBand cards have the class of a serial bus.
    - pci: {vendor: 15b3, class: [02, 0c06]}
