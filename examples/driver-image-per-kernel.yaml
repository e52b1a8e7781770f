# Give each kernel its own build of the Coral's driver. You supply the images.
# The first mapping that fits wins. A node whose kernel fits none is reported, and loads nothing.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: gasket}
spec:
  when: hasDevice('coral-pcie')
  vars:
    VERSION: {value: 1.0-18}
  driver:
    modules: [{name: gasket}, {name: apex}]
    kernelMappings:
      # No image: these hosts have the modules already.
      - {regexp: '-talos$'}
      - {literal: 6.6.31+rpt-rpi-v8, image: 'registry.example.com/gasket:$(VERSION)-rpi'}
      - {regexp: '^6\..*-amd64$', image: 'registry.example.com/gasket:$(VERSION)-$(KERNEL_FULL_VERSION)'}
