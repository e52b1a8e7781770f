apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: remove}
spec:
  nodeSelector: {matchLabels: {lab.test/remove: "on"}}
  driver:
    remove: [brd]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: share-a}
spec:
  nodeSelector: {matchLabels: {lab.test/share-a: "on"}}
  driver:
    modules: [{name: dummy}]
  rollout: {unload: true}
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: share-b}
spec:
  nodeSelector: {matchLabels: {lab.test/share-b: "on"}}
  driver:
    modules: [{name: dummy}]
  rollout: {unload: true}
