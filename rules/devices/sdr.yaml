apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: rtl-sdr
  annotations:
    description: RTL2832U radios and TV sticks that librtlsdr drives
spec:
  match:
    - usb: {vendor: 0bda, product: [2832, 2838]}
    # These are sold as TV or DAB sticks.
    - usb: {vendor: 0413, product: [6680, 6f0f]}
    - usb: {vendor: 0458, product: 707f}
    - usb: {vendor: 0ccd, product: [00a9, 00b3-00b5, 00b7-00b9, 00c0, 00c6, 00d3, 00d7, 00e0]}
    - usb: {vendor: 1554, product: 5020}
    - usb: {vendor: 15f4, product: [0131, 0133]}
    - usb: {vendor: 185b, product: [0620, 0650, 0680]}
    - usb: {vendor: 1b80, product: [d393-d395, d397, d398, d39d, d3a4, d3a8, d3af, d3b0]}
    - usb: {vendor: 1d19, product: 1101-1104}
    - usb: {vendor: 1f4d, product: [a803, b803, c803, d286, d803]}
