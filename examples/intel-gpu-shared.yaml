# Let up to three pods share each Intel GPU, with no vendor's plugin; see workloads/transcoder.yaml.
# Use this in place of the shipped intel-gpu Rule or intel-gpu-plugin.yaml.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: intel-gpu-shared}
spec:
  when: hasDevice('intel-gpu')
  driver:
    modules: [{device: intel-gpu}]
  expose:
    device: intel-gpu
    # The name that Intel's plugin uses, so pods written for it need no change.
    resource: gpu.intel.com/i915
    nodes: [drm]
    shares: 3
