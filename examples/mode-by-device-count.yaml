# Hosts with four GPUs or more serve virtual machines, and the rest containers. To overrule that:
#   kubectl label node NODE hwrules.io/mode.gpu=container
apiVersion: hwrules.io/v1alpha1
kind: WorkloadMode
metadata: {name: gpu}
spec:
  values: [container, vm-passthrough]
  default: container
  choose: "deviceCount('nvidia-gpu') >= 4 ? 'vm-passthrough' : ''"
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
