# SPI chip selects. Pods request hwrules.io/spi and get a node such as /dev/spidev0.0.
#
# Each chip select is one unit, and a pod gets any free one. With dtparam=spi=on a Raspberry Pi has two, so request 2,
# or write a Device named spi with the dev.path that you mean.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: spi
  annotations:
    podGets: /dev/spidevB.C
spec:
  expose: {device: spi}
