# AMD GPUs. Pods request hwrules.io/amd-gpu and get the GPU's nodes in /dev/dri, and /dev/kfd for ROCm.
# The host needs the GPU's firmware.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: amd-gpu
  annotations:
    podGets: the device nodes in /dev/dri, and /dev/kfd
spec:
  when: hasDevice('amd-gpu')
  driver:
    # Whichever of amdgpu and radeon takes the device.
    modules: [{device: amd-gpu}]
  expose: {device: amd-gpu, nodes: [drm], also: [amd-kfd], shares: 4}
