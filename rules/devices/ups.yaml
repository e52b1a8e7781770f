apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: ups
  annotations:
    description: Uninterruptible power supplies that Network UPS Tools drives; those behind a nameless serial bridge cannot be told apart
spec:
  match:
    - usb: {vendor: 051d, product: 0000-0005}
      attributes: {vendor: apc}
    - usb: {vendor: 0764, product: [0005, 0501, 0601]}
      attributes: {vendor: cyberpower}
    - usb: {vendor: 0483, product: a430}
      attributes: {vendor: cyberpower}
    - usb: {vendor: 0463, product: [0001, ffff]}
      attributes: {vendor: eaton}
    - usb: {vendor: 0592, product: [0002, 0004]}
      attributes: {vendor: eaton}
    - usb: {vendor: 2b2d, product: ffff}
      attributes: {vendor: aeg}
    - usb: {vendor: 050d, product: [0375, 0551, 0750, 0751, 0900, 0910, 0912, 0980, 0f51, 1100]}
      attributes: {vendor: belkin}
    - usb: {vendor: 047c, product: ffff}
      attributes: {vendor: dell}
    - usb: {vendor: 05dd, product: [041b, a011, a0a0]}
      attributes: {vendor: delta}
    - usb: {vendor: 3746, product: ffff}
      attributes: {vendor: ecoflow}
    - usb: {vendor: 2e51, product: [0000, ffff]}
      attributes: {vendor: ever}
    - usb: {vendor: 0483, product: a113}
      attributes: {vendor: ever}
    - usb: {vendor: 14f0, product: 00c9}
      attributes: {vendor: ge}
    - usb: {vendor: 03f0, product: [0001, 1f01, 1f02, 1f06, 1f08-1f0a, 1fe0-1fe3, 1fe5-1fe8]}
      # A PhotoSmart printer is 1f02 too.
      except:
        - usb: {class: 07}
      attributes: {vendor: hp}
    - usb: {vendor: 04b3, product: 0001}
      attributes: {vendor: ibm}
    - usb: {vendor: 075d, product: 0300}
      attributes: {vendor: idowell}
    - usb: {vendor: 09d6, product: 0001}
      attributes: {vendor: kstar}
    - usb: {vendor: 1cb0, product: [0032, 0035, 0038]}
      attributes: {vendor: legrand}
    - usb: {vendor: 10af, product: [0000-0002, 0004, 0008]}
      attributes: {vendor: liebert}
    - usb: {vendor: 04d8, product: [d004, d005]}
      attributes: {vendor: minibox}
    - usb: {vendor: 0590, product: 00b7}
      attributes: {vendor: omron}
    - usb: {vendor: 06da, product: [0002-0005, 0201, 0601, ffff]}
      attributes: {vendor: phoenixtec}
    - usb: {vendor: 0d9f, product: [0001, 0004, 00a2-00a6]}
      attributes: {vendor: powercom}
    - usb: {vendor: 4234, product: [0001, 0002]}
      attributes: {vendor: powervar}
    - usb: {vendor: 2e66, product: [0101, 0201-0203, 0300, 0302]}
      attributes: {vendor: salicru}
    - usb:
        vendor: 09ae
        product: [0001, 1003, 1007-1009, 1010, 1330, 2005, 2007-2009, 2010-2014,
          3008, 3009, 3010-3016, 3024, 4001-4008]
      attributes: {vendor: tripp-lite}
    - usb: {vendor: 0483, product: 0035}
      attributes: {vendor: ts-shara}
    - usb: {vendor: 0f03, product: 0001}
      attributes: {vendor: unitek}
    # Many brands share each of the ids below, so they give no vendor.
    # 0665:5161 calls itself a serial bridge, but is the port of Voltronic's UPSes and inverters.
    - usb: {vendor: 0665, product: 5161}
    - usb: {vendor: [05b8, ffff], product: 0000}
    # A placeholder id. These UPSes often fail to report their strings.
    - usb: {vendor: 0001, product: 0000, productName: ['\bups', mec000, ^$]}
    # A sample id, two serial bridges and Arduino boards: only the name tells a UPS.
    - usb: {vendor: 0925, product: 1234, productName: '\bups'}
    - usb: {vendor: 04b4, product: 5500, productName: '\bups'}
    - usb: {vendor: 1a86, product: 7523, productName: '\bups'}
    - usb: {vendor: [2341, 2a03], product: [0036, 0040, 8036, 8040], productName: '\bups'}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: apc-ups
  annotations:
    description: APC uninterruptible power supplies
spec:
  match:
    - usb: {vendor: 051d, product: 0000-0005}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: cyberpower-ups
  annotations:
    description: CyberPower uninterruptible power supplies
spec:
  match:
    - usb: {vendor: 0764, product: [0005, 0501, 0601]}
    # Sold as Cyber Energy, under an id on loan from ST.
    - usb: {vendor: 0483, product: a430}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: eaton-ups
  annotations:
    description: Eaton, MGE and Powerware uninterruptible power supplies
spec:
  match:
    - usb: {vendor: 0463, product: [0001, ffff]}
    - usb: {vendor: 0592, product: [0002, 0004]}
