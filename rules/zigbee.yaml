# Zigbee coordinators. Pods request hwrules.io/zigbee and get /dev/zigbee.
#
# ConBees are left to conbee.yaml, so that the two files never give one stick to two pods.
# Each stick holds a network of its own, so the first keeps the resource, and a second needs another Rule.
# A replugged stick works again when its container restarts, and a pod whose program does not exit is
# replaced. For a program that reconnects by itself, write `path: /dev/zigbee/tty, follow: true`.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: zigbee}
spec:
  when: deviceCount('zigbee') > deviceCount('conbee')
  driver:
    # Whichever of cdc_acm, cp210x, ch341 and ftdi_sio takes the stick.
    modules: [{device: zigbee}]
  expose: {device: zigbee, except: [conbee], nodes: [tty], path: /dev/zigbee, distinct: true}
