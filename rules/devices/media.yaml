apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: webcam
  annotations:
    description: USB cameras and HDMI capture sticks
spec:
  match:
    # By class, since /dev/video* also has a board's codecs.
    - usb: {class: 0e}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: tv-tuner
  annotations:
    description: Digital TV tuners whose driver is loaded
spec:
  match:
    - dev: {path: /dev/dvb/adapter*/frontend0}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: sound-card
  annotations:
    description: Sound cards that can play, without microphones or a PC's HDMI outputs
spec:
  match:
    # ALSA plays on a card's device 0 by default. A PC numbers its HDMI outputs from 3.
    - dev: {path: /dev/snd/pcmC*D0p}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: optical-drive
  annotations:
    description: CD, DVD and Blu-ray drives, virtual ones included
spec:
  match:
    - dev: {path: "/dev/sr[0-9]*"}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: virtual-media
  annotations:
    description: A hypervisor's disk controllers and a BMC's media, on a node with an optical drive
spec:
  match:
    # The IDE and SATA controllers of QEMU and VMware.
    - pci: {class: [0101, 0106], subsystemVendor: [1af4, 15ad]}
      with: [{dev: {path: "/dev/sr[0-9]*"}}]
    # The IDE controllers that Xen, Hyper-V and VirtualBox emulate.
    - pci: {vendor: 8086, product: [7010, 7111]}
      with: [{dev: {path: "/dev/sr[0-9]*"}}]
    # virtio-scsi.
    - pci: {vendor: 1af4, product: [1004, 1048]}
      with: [{dev: {path: "/dev/sr[0-9]*"}}]
    # The media of a BMC. Avocent's, in Dell's servers, are not named so.
    - usb: {vendor: 0624, class: 08}
      with: [{dev: {path: "/dev/sr[0-9]*"}}]
    - usb: {class: 08, productName: "virtual.?(cd|dvd|media|mass)"}
      with: [{dev: {path: "/dev/sr[0-9]*"}}]
