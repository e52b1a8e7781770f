# Z-Wave controllers. Pods request hwrules.io/zwave and get /dev/zwave.
#
# A replugged stick works again when its container restarts. For a program that reconnects by
# itself, write `path: /dev/zwave/tty, follow: true`.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: zwave}
spec:
  when: hasDevice('zwave')
  driver:
    # Whichever of cdc_acm and cp210x takes the stick.
    modules: [{device: zwave}]
  expose: {device: zwave, nodes: [tty], path: /dev/zwave}
