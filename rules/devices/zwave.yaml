apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: zwave
  annotations:
    description: Z-Wave controllers; 700-series sticks with stock CP210x strings cannot be told apart
spec:
  match:
    # Aeotec Z-Stick Gen5 and Z-Wave.Me UZB, which may have no strings at all.
    - usb: {vendor: 0658, product: 0200}
      attributes: {model: 500-series}
    - usb: {vendor: 10c4, product: ea60, productName: zst10}
      attributes: {model: ZST10}
    - usb: {vendor: 1a86, product: 55d4, productName: "800.z.?wave"}
      attributes: {model: 800-series}
    - usb: {vendor: 303a, product: 4001, productName: zwa.2}
      attributes: {model: ZWA-2}
    - usb: {vendor: 10c4, product: ea60, productName: pzg23}
      attributes: {model: Dongle-PZG23}
    # Its interface 1 is a Zigbee radio.
    - usb: {vendor: 10c4, product: 8a2a, interface: 0}
      attributes: {model: HUSBZB-1}
    - usb: {vendor: [10c4, 1a86], product: [ea60, 55d4], productName: "z.?wave"}
