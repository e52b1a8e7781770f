# The NPU of Intel Core Ultra processors. Pods request hwrules.io/intel-npu and get /dev/accel/accelN.
# The host needs the NPU's firmware, and a kernel that knows its generation.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: intel-npu
  annotations:
    podGets: /dev/accel/accelN
spec:
  when: hasDevice('intel-npu')
  driver:
    modules: [{name: intel_vpu}]
  expose: {device: intel-npu, nodes: [accel]}
