# Hailo accelerators. Pods select nodes on ready.hwrules.io/hailo-8 or ready.hwrules.io/hailo-10h.
#
# Neither module is in the kernel's tree. As written, the host must have the module and its
# firmware. Otherwise you must supply a driver image, and uncomment kernelMappings.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: hailo-8}
spec:
  # The 8 and the 8L.
  when: hasDevice('hailo') && deviceAttribute('hailo', 'model') != 'Hailo-10H'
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
  when: deviceAttribute('hailo', 'model') == 'Hailo-10H'
  driver:
    modules: [{name: hailo1x_pci}]
    # kernelMappings:
    #   - {regexp: '.', image: 'registry.example.com/hailo-10h:$(KERNEL_FULL_VERSION)'}
    # firmwarePath: /firmware
