apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: tuned-stick}
spec:
  match: [{usb: {vendor: "1209", product: "5e77"}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: disruptive-setting}
spec:
  when: hasDevice('tuned-stick')
  nodeSelector: {matchLabels: {lab.test/disruptive-setting: "on"}}
  settings: [{device: tuned-stick, attribute: avoid_reset_quirk, value: 1, disruptive: true}]
  # Other tests may have left pods on the node.
  rollout: {drain: DeviceUsers}
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: rebooting-installer}
spec:
  nodeSelector: {matchLabels: {lab.test/rebooting-installer: "on"}}
  driver:
    installer:
      image: lab.test/busybox:1
      command: [sh, -c, 'cat /proc/sys/kernel/random/boot_id >>/host/var/lib/installed-in && sync']
  rollout: {reboot: true, drain: DeviceUsers}
