# Z-Wave controllers. Pods request hwrules.io/zwave and get /dev/zwave/tty.
#
# The path follows a replugged stick into the running container. A pod that cannot reach it again is replaced.
# Each stick holds a network of its own, so the first keeps the resource, and a second needs another Rule.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: zwave
  annotations:
    podGets: /dev/zwave/tty, distinct and followed
spec:
  when: hasDevice('zwave')
  driver:
    # Whichever of cdc_acm and cp210x takes the stick.
    modules: [{device: zwave}]
  expose: {device: zwave, nodes: [tty], path: /dev/zwave/tty, follow: true, distinct: true}
