# Machines of one type serve virtual machines, and the rest containers. Going by the number of GPUs would be unsafe:
# when one card failed, the node would switch its mode and evict its virtual machines. To overrule the choice:
#   kubectl label node NODE hwrules.io/mode.gpu=container
apiVersion: hwrules.io/v1alpha1
kind: WorkloadMode
metadata: {name: gpu}
spec:
  values: [container, vm-passthrough]
  default: container
  choose: "label('node.kubernetes.io/instance-type') == 'gpu-4x' ? 'vm-passthrough' : ''"
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: gpu-host-driver}
spec:
  when: hasDevice('nvidia-gpu')
  mode: {gpu: [container]}
  # The host must have these modules.
  driver:
    modules: [{name: nvidia}, {name: nvidia_uvm}]
  rollout: {resources: ["nvidia.com/*"], unload: true}
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: gpu-vfio}
spec:
  when: hasDevice('nvidia-gpu')
  mode: {gpu: [vm-passthrough]}
  vfio: {device: nvidia-gpu}
  expose: {device: nvidia-gpu, resource: example.com/gpu-vfio, nodes: [vfio]}
