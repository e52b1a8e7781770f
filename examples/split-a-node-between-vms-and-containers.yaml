# One GPU of one node goes to virtual machines. Every other stays with containers.
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: vm-gpu}
spec:
  match:
    - pci: {vendor: 8086, class: "03", address: "0000:04:00.0"}
      nodeName: gpu-1
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: container-gpu}
spec:
  match:
    - pci: {vendor: 8086, class: "03"}
      except:
        - pci: {address: "0000:04:00.0"}
          nodeName: gpu-1
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: vm-gpu}
spec:
  when: hasDevice('vm-gpu')
  vfio: {device: vm-gpu}
  expose: {device: vm-gpu, resource: example.com/vm-gpu, nodes: [vfio]}
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: container-gpu}
spec:
  when: hasDevice('container-gpu')
  # Where both apply, the VM's GPU is taken first, so this driver never has to give it up.
  after: [vm-gpu]
  driver:
    modules: [{device: container-gpu}]
  expose: {device: container-gpu, resource: example.com/container-gpu, nodes: [drm]}
