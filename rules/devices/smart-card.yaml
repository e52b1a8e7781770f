apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: smart-card-reader
  annotations:
    description: USB smart-card readers that are not also a keyboard, security key, disk or modem
spec:
  match:
    - usb: {class: 0b}
      # A pod gets the raw node, and with it every interface: it could read a keyboard's keys.
      except:
        - usb: {class: [01, 02, 03, 08, 0e, e0]}
