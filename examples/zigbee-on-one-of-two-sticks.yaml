# Of two identical sticks, give zigbee2mqtt the one that holds its network, on whichever node
# and port it is plugged into; see workloads/zigbee2mqtt.yaml.
#
# This is also how a second stick gets a Rule of its own beside the shipped conbee Rule, which offers only one.
# In your copy of that Rule, leave out this stick and the nodes that have no other:
#
#   when: deviceCount('conbee') > deviceCount('house-zigbee')
#   expose: {device: conbee, except: [house-zigbee], nodes: [tty], path: /dev/zigbee, distinct: true}
#
# For a stick that the shipped zigbee or zwave Rule serves, change that Rule's `when` and `except` in the same way.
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
  expose: {device: house-zigbee, resource: example.com/house-zigbee, nodes: [tty], path: /dev/zigbee}
