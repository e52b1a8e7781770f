# hwrules test -f examples/build-a-driver.yaml -f examples/tests/build-a-driver.yaml
apiVersion: hwrules.io/v1alpha1
kind: RuleTest
metadata: {name: build-a-driver}
spec:
  cases:
    - name: a card
      devices: [{pci: {vendor: "1234", product: "5678"}}]
      expect: {rules: [my-card]}
    - name: another card
      devices: [{pci: {vendor: "1234", product: "5679"}}]
      expect: {rules: []}
