# Of two identical sticks, give zigbee2mqtt the one that holds its network, on whichever node
# and port it is plugged into; see workloads/zigbee2mqtt.yaml.
#
# With takeOver, the shipped conbee Rule needs no edit to leave this stick alone. `hwrules adopt` writes such a pair.
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: house-zigbee}
spec:
  match:
    # `hwrules scan` prints the serial. If your sticks share one, use port and nodeName.
    - usb: {vendor: 1cf1, product: 0030, serial: DE2400001}
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: house-zigbee}
spec:
  when: hasDevice('house-zigbee')
  driver:
    modules: [{name: cdc_acm}]
  expose: {device: house-zigbee, resource: example.com/house-zigbee, nodes: [tty], path: /dev/zigbee, takeOver: true}
