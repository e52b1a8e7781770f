apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: serial-adapter
  annotations:
    description: FTDI, Prolific, CP210x and WCH serial bridges whose strings name nothing else in this catalog
spec:
  match:
    - usb:
        vendor: [0403, 0557, 067b, 10c4, 1a86]
        product: [6001, 6010, 6011, 6014, 6015, 2008, 2303, 23a3, 23b3, 23c3, 23d3, 23e3, 23f3,
          ea60, ea70, ea71, 5523, 55d3, 55d4, 7522, 7523]
        # Any name will do, since the bridge itself is meant.
        productName: ".*"
        # Of an adapter with several ports, this is the first.
        interface: 0
      except:
        - usb:
            productName: [zigbee, conbee, sonoff.dongle, skyconnect, zbt.1, slzb, "2652", zigate, tubeszb, zigstar,
              "z.?wave", zst10, pzg23, '\bups', '\b(gps|gnss)\b', "3d.?printer"]
        - usb: {manufacturer: [electrolama, zigate, tubeszb, zigstar]}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: 3d-printer
  annotations:
    description: Prusa and Ultimaker printers, and Klipper, Marlin, Duet, RAMBo and Smoothie boards
spec:
  match:
    - usb: {vendor: 2c99, class: 02}
    - usb: {vendor: [27b1, 28c7], product: 0001}
    # Smoothie, Marlin, three Duets and Klipper, under the vendor id that open hardware shares.
    - usb: {vendor: 1d50, product: [6015, 6029, 60ec-60ee, 614e]}
    # Many a board has ST's sample id, or only a bridge.
    - usb: {vendor: 0483, product: 5740, productName: marlin}
    - usb: {vendor: [0403, 10c4, 1a86], product: [6001, ea60, 7523], productName: "3d.?printer"}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: gps
  annotations:
    description: u-blox, Garmin, DeLorme, MediaTek and other GPS receivers on USB
spec:
  match:
    - usb: {vendor: 1546, product: 01a4-01a9}
    - usb: {vendor: 091e, product: 0003}
    - usb: {vendor: 1163, product: [0100, 0200]}
    - usb: {vendor: 0e8d, product: 3329}
    - usb: {vendor: 067b, product: aaa0}
    - usb: {vendor: 0a99, product: 0001}
    - usb: {vendor: 0df7, product: 0900}
    # gpsd also tries bare bridges, such as ATEN's 0557:2008. Here only the name tells a receiver.
    - usb: {vendor: [0403, 067b, 10c4, 1a86], product: [6001, 6015, 2303, 23a3, ea60, 7523], productName: '\b(gps|gnss)\b'}
