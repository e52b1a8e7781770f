# Hailo accelerators. Pods request hwrules.io/hailo and get the card's node, such as /dev/hailo0.
#
# Neither module is in the kernel's tree. As written, the host must have the module and its
# firmware. Otherwise have the node build them, as docs/build.md says, or supply a driver image
# and uncomment kernelMappings.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: hailo-8}
spec:
  # The 8 and the 8L.
  when: hasDevice('hailo-8')
  driver:
    modules: [{name: hailo_pci}]
    # kernelMappings:
    #   - {regexp: '.', image: 'registry.example.com/hailo-8:$(KERNEL_FULL_VERSION)'}
    # firmwarePath: /firmware
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: hailo-10h}
spec:
  when: hasDevice('hailo-10h')
  driver:
    modules: [{name: hailo1x_pci}]
    # kernelMappings:
    #   - {regexp: '.', image: 'registry.example.com/hailo-10h:$(KERNEL_FULL_VERSION)'}
    # firmwarePath: /firmware
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: hailo
  annotations:
    podGets: the card's device node, such as /dev/hailo0
spec:
  when: hasDevice('hailo')
  after: [hailo-8, hailo-10h]
  # On a node with both models, a pod gets either. To choose, expose hailo-8 and hailo-10h instead.
  expose: {device: hailo}
