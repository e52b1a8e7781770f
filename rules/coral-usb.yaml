# The Coral USB Accelerator. Pods request hwrules.io/coral-usb, and libedgetpu finds it in /dev/bus/usb.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: coral-usb
  annotations:
    podGets: the device node in /dev/bus/usb, followed
spec:
  when: hasDevice('coral-usb')
  # Once the pod has loaded its firmware, the Coral comes back with other ids and another node.
  expose: {device: coral-usb, nodes: [usb], follow: true}
