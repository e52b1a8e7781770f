apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: conbee
  annotations:
    description: ConBee II and III Zigbee sticks; a ConBee I cannot be told from any FT230X
spec:
  match:
    - usb: {vendor: 1cf1, product: 0030}
      attributes: {model: ConBee-II}
    - usb: {vendor: 0403, product: 6015, productName: conbee.iii}
      attributes: {model: ConBee-III}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: conbee-iii
  annotations:
    description: ConBee III Zigbee sticks, which ftdi_sio drives
spec:
  match:
    - usb: {vendor: 0403, product: 6015, productName: conbee.iii}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: zigbee
  annotations:
    description: Zigbee coordinators, by their strings where the id is only a serial bridge's
spec:
  match:
    - usb: {vendor: 1cf1, product: 0030}
      attributes: {model: ConBee-II}
    - usb: {vendor: 0403, product: 6015, productName: conbee.iii}
      attributes: {model: ConBee-III}
    - usb: {vendor: [10c4, 1a86], product: [ea60, 55d4], productName: sonoff.zigbee.*plus.v2}
      attributes: {model: ZBDongle-E}
    - usb: {vendor: 10c4, product: ea60, productName: sonoff.zigbee.*plus}
      attributes: {model: ZBDongle-P}
    - usb: {vendor: 10c4, product: ea60, productName: "sonoff.dongle.(max|plus|lite)"}
      # Sonoff's Z-Wave stick is named alike.
      except:
        - usb: {productName: "z.?wave|zg23"}
      attributes: {model: Sonoff-Dongle}
    - usb: {vendor: 10c4, product: ea60, productName: [skyconnect, zbt.1]}
      attributes: {model: ZBT-1}
    - usb: {vendor: 303a, product: 831a}
      attributes: {model: ZBT-2}
    - usb: {vendor: 303a, product: 4001, productName: zbt.2}
      attributes: {model: ZBT-2}
    - usb: {vendor: 10c4, product: ea60, productName: "slzb.0[67]"}
      attributes: {model: SLZB}
    - usb: {vendor: 10c4, product: ea60, productName: slae.sh.cc2652}
      attributes: {model: CC2652RB}
    - usb: {vendor: 0403, product: 6015, manufacturer: electrolama}
      attributes: {model: zzh}
    - usb: {vendor: [0403, 067b, 10c4], product: [6015, 2303, ea60], productName: zigate}
      attributes: {model: ZiGate}
    - usb: {vendor: [0403, 067b, 10c4], product: [6015, 2303, ea60], manufacturer: zigate}
      attributes: {model: ZiGate}
    # Every Zephyr sample has this id.
    - usb: {vendor: 2fe3, product: 0100, productName: zigbee}
      attributes: {model: Nordic-NCP}
    # Also sold as Qivicon.
    - usb: {vendor: 10c4, product: 8b34}
      attributes: {model: BV-2010-10}
    - usb: {vendor: 10c4, product: 8a5e}
      attributes: {model: EM3588}
    # These makers put their name in either string, and also sell Z-Wave sticks.
    - usb: {vendor: [10c4, 1a86], product: [ea60, 7523], productName: [tubeszb, zigstar]}
      except:
        - usb: {productName: "z.?wave|\\bzw\\b"}
    - usb: {vendor: [10c4, 1a86], product: [ea60, 7523], manufacturer: [tubeszb, zigstar]}
      except:
        - usb: {productName: "z.?wave|\\bzw\\b"}
    # Other sticks are named for their CC2652 radio.
    - usb: {vendor: 10c4, product: ea60, productName: "2652"}
    # TI's LaunchPads are left out: 0451:bef3 is the debug probe of boards of every kind.
    - usb: {vendor: 0451, product: 16a8}
      attributes: {model: CC2531}
    - usb: {vendor: 0451, product: 16c8}
      attributes: {model: CC2538}
    # Its interface 0 is a Z-Wave radio.
    - usb: {vendor: 10c4, product: 8a2a, interface: 1}
      attributes: {model: HUSBZB-1}
