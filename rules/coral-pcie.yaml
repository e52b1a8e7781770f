# Coral PCIe and M.2 cards. Pods request hwrules.io/coral-pcie and get /dev/apex_N.
#
# gasket and apex are not in the kernel's tree. As written, the host must have them (gasket-dkms,
# or a Talos extension). Otherwise have the node build them, as docs/build.md says, or supply a
# driver image and uncomment kernelMappings.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: coral-pcie
  annotations:
    podGets: /dev/apex_N
spec:
  when: hasDevice('coral-pcie')
  driver:
    modules: [{name: gasket}, {name: apex}]
    # kernelMappings:
    #   - {regexp: '.', image: 'registry.example.com/gasket:$(KERNEL_FULL_VERSION)'}
  expose: {device: coral-pcie}
