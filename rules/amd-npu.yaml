# The NPU of AMD Ryzen AI processors. Pods request hwrules.io/amd-npu and get /dev/accel/accelN.
#
# amdxdna comes with Linux 6.14 and later, and needs its firmware. For an older kernel, install
# AMD's module on the host, or supply a driver image and uncomment kernelMappings.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: amd-npu
  annotations:
    podGets: /dev/accel/accelN
spec:
  when: hasDevice('amd-npu')
  driver:
    modules: [{name: amdxdna}]
    # kernelMappings:
    #   - {regexp: '.', image: 'registry.example.com/amdxdna:$(KERNEL_FULL_VERSION)'}
    # firmwarePath: /firmware
  expose: {device: amd-npu, nodes: [accel]}
