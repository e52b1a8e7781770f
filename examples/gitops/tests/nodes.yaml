apiVersion: hwrules.io/v1alpha1
kind: RuleTest
metadata: {name: nodes}
spec:
  cases:
    - name: a GPU canary
      node: {labels: {example.com/stage: canary}}
      devices: [{pci: {vendor: 10de, product: 2330, class: "0302"}}]
      expect: {rules: [nvidia], pools: [canary]}
    - name: a GPU node
      devices: [{pci: {vendor: 10de, product: 2330, class: "0302"}}]
      expect: {rules: [nvidia], pools: [production]}
    - name: a node with a stick
      devices: [{usb: {vendor: 1cf1, product: "0030", serial: DE2400001}}]
      expect: {rules: [zigbee], resources: {hwrules.io/zigbee: 1}}
