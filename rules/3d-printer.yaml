# 3D printers. Pods request hwrules.io/3d-printer and get /dev/3d-printer/tty.
#
# Give that path to Klipper as its mcu's serial, or add it to OctoPrint's additional serial ports.
# One printer's settings can damage another, so the first keeps the resource. A second printer or board needs a Rule of
# its own, which `hwrules adopt` writes. So does a printer that shows only a serial bridge, as many of Creality's do.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: 3d-printer
  annotations:
    podGets: /dev/3d-printer/tty, distinct and followed
spec:
  driver:
    modules: [{device: 3d-printer}]
  # A Klipper board leaves the bus and returns at each FIRMWARE_RESTART.
  expose: {device: 3d-printer, nodes: [tty], path: /dev/3d-printer/tty, follow: true, distinct: true}
