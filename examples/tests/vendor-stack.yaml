# hwrules test -f examples/vendor-stack.yaml -f examples/tests/vendor-stack.yaml
apiVersion: hwrules.io/v1alpha1
kind: RuleTest
metadata: {name: vendor-stack}
spec:
  cases:
    - name: a node with a GPU
      devices: [{pci: {vendor: 10de, product: 2330, class: "0302"}}]
      expect: {rules: [gpu-driver, gpu-exporter, gpu-plugin, gpu-toolkit]}
    - name: no GPU
      expect: {rules: []}
