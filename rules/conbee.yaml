# ConBee Zigbee sticks. Pods request hwrules.io/conbee and get /dev/zigbee.
# The II is a USB modem, and the III sits behind an FTDI bridge. Both modules come with the kernel.
# Each stick holds a network of its own, so the first keeps the resource, and a second needs another Rule.
# zigbee2mqtt cannot ask udev what the stick is, so set serial.port to /dev/zigbee and serial.adapter to deconz.
# A III also needs serial.baudrate: 115200.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: conbee
  annotations:
    podGets: /dev/zigbee, distinct
spec:
  when: hasDevice('conbee')
  after: [conbee-iii]
  driver:
    modules: [{name: cdc_acm}]
  # One rule serves both models, since a resource has one plugin on a node.
  expose: {device: conbee, nodes: [tty], path: /dev/zigbee, distinct: true}
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: conbee-iii}
spec:
  when: hasDevice('conbee-iii')
  driver:
    modules: [{name: ftdi_sio}]
