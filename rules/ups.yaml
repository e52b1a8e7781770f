# Uninterruptible power supplies. Pods request hwrules.io/ups, and Network UPS Tools finds it in /dev/bus/usb.
# apcupsd opens /dev/usb/hiddevN instead: add usbmisc to nodes.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: ups
  annotations:
    podGets: the device node in /dev/bus/usb, followed
spec:
  when: hasDevice('ups')
  # Many of these drop off the bus now and then, and NUT's drivers reconnect.
  expose: {device: ups, nodes: [usb], follow: true}
