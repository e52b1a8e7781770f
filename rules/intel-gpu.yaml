# Intel GPUs. Pods request hwrules.io/intel-gpu and get the GPU's nodes in /dev/dri.
# The host needs the GPU's firmware.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: intel-gpu
  annotations:
    podGets: the device nodes in /dev/dri
spec:
  when: hasDevice('intel-gpu')
  driver:
    # Whichever of i915 and xe takes the device.
    modules: [{device: intel-gpu}]
  expose: {device: intel-gpu, nodes: [drm], shares: 4}
