# Smart-card readers. Pods request hwrules.io/smart-card-reader, and pcscd finds it in /dev/bus/usb.
#
# Run `pcscd --foreground` with an emptyDir at /run/pcscd, and add --disable-polkit if it is built with polkit.
# The host must not run a pcscd of its own. For a YubiKey, which is also a keyboard, use `hwrules adopt`.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: smart-card-reader
  annotations:
    podGets: the device node in /dev/bus/usb, followed
spec:
  expose: {device: smart-card-reader, nodes: [usb], follow: true}
