# ConBee Zigbee sticks. Pods request hwrules.io/conbee and get /dev/zigbee.
# The II is a USB modem, and the III sits behind an FTDI bridge. Both modules come with the kernel.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: conbee}
spec:
  # Not "== 'ConBee-II'": a label from one of NFD's own rules has no model.
  when: hasDevice('conbee') && deviceAttribute('conbee', 'model') != 'ConBee-III'
  driver:
    modules: [{name: cdc_acm}]
  expose: {device: conbee, nodes: [tty], path: /dev/zigbee}
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: conbee-iii}
spec:
  when: deviceAttribute('conbee', 'model') == 'ConBee-III'
  driver:
    modules: [{name: ftdi_sio}]
  expose: {device: conbee, nodes: [tty], path: /dev/zigbee}
