# RTL2832U radios. Pods request hwrules.io/rtl-sdr, and librtlsdr finds it in /dev/bus/usb.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: rtl-sdr
  annotations:
    podGets: the device node in /dev/bus/usb, followed
spec:
  when: hasDevice('rtl-sdr')
  # The kernel's TV driver claims the same ids. If your librtlsdr does not detach it, uncomment this.
  # driver:
  #   remove: [dvb_usb_rtl28xxu]
  expose: {device: rtl-sdr, nodes: [usb], follow: true}
