# Only what is there for the user's own circuits. A machine's other buses and pins reach its memory modules,
# regulators, displays and firmware.
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: i2c
  annotations:
    description: USB I2C adapters, and the bus on a Raspberry Pi's header
spec:
  match:
    # i2c-tiny-usb, under both of its ids, and FTDI's FT260.
    - usb: {vendor: 0403, product: [c631, 6030]}
    - usb: {vendor: 1c40, product: 0534}
    # CP2112, MCP2221, Diolan U2C-12 and RobotFuzz OSIF.
    - usb: {vendor: 10c4, product: ea90}
    - usb: {vendor: 04d8, product: 00dd}
    - usb: {vendor: 0abf, product: 3370}
    - usb: {vendor: 1964, product: 0001}
    # Only Raspberry Pi's own device trees, which alone have gpiomem, keep this number for the header.
    - dev: {path: /dev/i2c-1}
      with: [{platform: {compatible: ["brcm,bcm2835-gpiomem", "raspberrypi,gpiomem"]}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: spi
  annotations:
    description: SPI chip selects that have a spidev node, without a Raspberry Pi 5's boot flash
spec:
  match:
    # That flash is /dev/spidev10.0.
    - dev: {path: "/dev/spidev[0-9].*"}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: gpio
  annotations:
    description: The GPIO chip of a Raspberry Pi's header
spec:
  match:
    - platform: {compatible: ["brcm,bcm2835-gpio", "brcm,bcm2711-gpio", "raspberrypi,rp1-gpio"]}
