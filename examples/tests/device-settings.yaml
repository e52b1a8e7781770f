# hwrules test -f examples/device-settings.yaml -f examples/tests/device-settings.yaml
apiVersion: hwrules.io/v1alpha1
kind: RuleTest
metadata: {name: device-settings}
spec:
  cases:
    - name: a Coral
      devices: [{usb: {vendor: 18d1, product: 9302}}]
      expect: {rules: [coral-stays-awake]}
    - name: a GPU whose node asks for partitions
      node: {labels: {example.com/gpu-partition: CPX}}
      devices: [{pci: {vendor: 1002, product: 74a1, class: "1200"}}]
      expect: {rules: [gpu-partition]}
    - name: a GPU whose node does not
      devices: [{pci: {vendor: 1002, product: 74a1, class: "1200"}}]
      expect: {rules: []}
