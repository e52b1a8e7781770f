apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: claimed}
spec:
  match: [{usb: {vendor: 1209, product: 0005}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: claimed}
spec:
  when: hasDevice('claimed')
  nodeSelector: {matchLabels: {lab.test/claimed: "on"}}
  vars:
    DISKS: {expression: "annotation('lab.test/claimed-disks', '1')", pattern: "[0-9]"}
  driver:
    # The parameter of the second module is there to be changed.
    modules: [{name: cdc_acm}, {name: brd, parameters: {rd_nr: $(DISKS)}}]
  expose: {device: claimed, nodes: [tty], path: /dev/stick/tty, follow: true, via: DRA}
  rollout: {force: true}
