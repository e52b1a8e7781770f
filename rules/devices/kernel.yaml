# These are on no bus. Each is present once its module is loaded, or if the kernel has it built in.
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: tun
  annotations:
    description: The TUN/TAP driver, for VPNs
spec:
  match:
    - dev: {path: /dev/net/tun}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: kvm
  annotations:
    description: The KVM hypervisor
spec:
  match:
    - dev: {path: /dev/kvm}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: fuse
  annotations:
    description: File systems in user space
spec:
  match:
    - dev: {path: /dev/fuse}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: dma-heaps
  annotations:
    description: DMA heaps, from which accelerators' libraries take their buffers
spec:
  match:
    - dev: {path: /dev/dma_heap/*}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: amd-kfd
  annotations:
    description: The compute interface that ROCm needs beside an AMD GPU's render node
spec:
  match:
    - dev: {path: /dev/kfd}
