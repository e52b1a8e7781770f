# Give Frigate a Coral PCIe or M.2 card, without privilege; see workloads/frigate.yaml.
# The host must have gasket and apex; to load them from an image, see driver-image-per-kernel.yaml.
# For a USB Coral, use the shipped rules/coral-usb.yaml with workloads/frigate-usb.yaml.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: frigate-coral}
spec:
  when: hasDevice('coral-pcie')
  driver:
    modules: [{name: gasket}, {name: apex}]
  # Whichever card the pod gets, it appears as the first.
  expose: {device: coral-pcie, resource: example.com/coral, path: /dev/apex_0}
