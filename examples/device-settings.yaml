# Keep a USB Coral from being suspended. This applies at once, and drains nothing.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: coral-stays-awake}
spec:
  when: hasDevice('coral-usb')
  settings:
    - {device: coral-usb, attribute: power/control, value: "on"}
---
# Partition the AMD Instinct GPUs of the nodes that ask for it. Each node takes a slot, and is drained first:
#   kubectl label node NODE example.com/gpu-partition=CPX
# Let the rule that offers the GPUs come `after` this one, so that no pod gets one before it is partitioned.
# No real card has run this.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: gpu-partition}
spec:
  when: hasDevice('amd-gpu') && label('example.com/gpu-partition', '') != ''
  vars:
    PARTITION: {expression: "label('example.com/gpu-partition')", pattern: "SPX|DPX|QPX|CPX"}
  settings:
    - {device: amd-gpu, attribute: current_compute_partition, value: $(PARTITION), disruptive: true}
