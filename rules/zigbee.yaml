# Zigbee coordinators. Pods request hwrules.io/zigbee and get /dev/zigbee.
#
# ConBees are left to conbee.yaml, so that the two files never give one stick to two pods.
# Each stick holds a network of its own, so the first keeps the resource, and a second needs another Rule.
# A replugged stick works again when its container restarts, and a pod whose program does not exit is
# replaced. For a program that reconnects by itself, write `path: /dev/zigbee/tty, follow: true`.
#
# zigbee2mqtt asks udev what a stick is, and a pod has no udev. So set serial.port to /dev/zigbee, and serial.adapter to
# ember for a Silicon Labs radio, zstack for TI's, zboss for Nordic's or zigate. A ZBT-1, ZBT-2, SLZB-07 or SLZB-07MG24
# also needs serial.rtscts: true, and a ZBT-2 serial.baudrate: 460800.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: zigbee
  annotations:
    podGets: /dev/zigbee, distinct, of any coordinator but a ConBee
spec:
  when: deviceCount('zigbee') > deviceCount('conbee')
  driver:
    # Whichever of cdc_acm, cp210x, ch341 and ftdi_sio takes the stick.
    modules: [{device: zigbee}]
  expose: {device: zigbee, except: [conbee], nodes: [tty], path: /dev/zigbee, distinct: true}
