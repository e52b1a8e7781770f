apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: stick}
spec:
  match: [{usb: {vendor: 1209, product: 0001}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: stick}
spec:
  when: hasDevice('stick')
  driver:
    modules: [{name: cdc_acm}]
  expose: {device: stick, nodes: [tty], path: /dev/zigbee}
---
# This has no Rule. A plain DaemonSet selects on its label.
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: plain}
spec:
  match: [{usb: {vendor: 1209, product: 0002}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: unfollowed}
spec:
  match: [{usb: {vendor: 1209, product: 0003}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: unfollowed}
spec:
  when: hasDevice('unfollowed')
  expose: {device: unfollowed}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: first}
spec:
  match: [{usb: {vendor: 1209, product: 0004}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: first}
spec:
  when: hasDevice('first')
  expose: {device: first, nodes: [tty], path: /dev/zigbee}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: second}
spec:
  match: [{usb: {vendor: 1209, product: 0005}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: second}
spec:
  when: hasDevice('second')
  expose: {device: second}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: exits}
spec:
  match: [{usb: {vendor: 1209, product: 0006}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: exits}
spec:
  when: hasDevice('exits')
  expose: {device: exits, nodes: [tty], path: /dev/zigbee, distinct: true}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: hangs}
spec:
  match: [{usb: {vendor: 1209, product: 0007}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: hangs}
spec:
  when: hasDevice('hangs')
  expose: {device: hangs, nodes: [tty], path: /dev/zigbee, distinct: true}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: tuned}
spec:
  match: [{usb: {vendor: "1209", product: "5e77"}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: tuned}
spec:
  when: hasDevice('tuned')
  settings: [{device: tuned, attribute: power/autosuspend_delay_ms, value: 900000}]
