# The pins of a Raspberry Pi. Pods request hwrules.io/gpio and get /dev/gpiochipN, for libgpiod and lgpio.
#
# The pod can drive every line of the chip that no driver holds, and some of those are not on the header.
# RPi.GPIO and pigpio do not work, since they map the chip's registers. For another board, write a Device named gpio.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: gpio
  annotations:
    podGets: /dev/gpiochipN
spec:
  expose: {device: gpio, nodes: [gpio]}
