# Generated from deploy/chart by `go test ./test/deploy -run PlainManifests -update`. Do not edit.
# A DaemonSet runs its pod on any node that has the rule's label, so a kubelet that could set that label could take any rule's Secrets.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hwrules-node-keys
  labels:
    app.kubernetes.io/name: hwrules
    app.kubernetes.io/component: controller
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [nodes, nodes/status]
  matchConditions:
    - name: from-a-kubelet
      expression: "'system:nodes' in request.userInfo.groups"
  variables:
    - name: labels
      expression: "object.metadata.?labels.orValue({})"
    - name: oldLabels
      expression: "oldObject == null ? {} : oldObject.metadata.?labels.orValue({})"
    - name: annotations
      expression: "object.metadata.?annotations.orValue({})"
    - name: oldAnnotations
      expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
    # Karpenter's nodes register with the labels that their pods select on. The start-up taint keeps those pods off until the labels are true.
    - name: registersTainted
      expression: >-
        oldObject == null && object.spec.?taints.orValue([]).exists(taint,
        taint.key == 'hwrules.io/starting' && taint.effect in ['NoSchedule', 'NoExecute'])
    - name: guarded
      expression: "variables.registersTainted ? ['rule.hwrules.io/'] : ['rule.hwrules.io/', 'ready.hwrules.io/', 'mode.hwrules.io/']"
  validations:
    - expression: >-
        [variables.labels, variables.oldLabels].all(labels, labels.all(key,
        !variables.guarded.exists(prefix, key.startsWith(prefix)) ||
        variables.labels[?key] == variables.oldLabels[?key]))
      message: a kubelet may not change the labels that hwrules' controller writes, and may register with a ready or mode label only under the start-up taint
    - expression: >-
        ['hwrules.io/state', 'hwrules.io/cordoned', 'hwrules.io/protected'].all(key, variables.annotations[?key] == variables.oldAnnotations[?key])
      message: a kubelet may not change the annotations that hwrules' controller writes
---
# Pods are evicted by what a node reports through NFD, and nfd-worker's own rights reach every node's NodeFeature.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hwrules-own-features
  labels:
    app.kubernetes.io/name: hwrules
    app.kubernetes.io/component: controller
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [nfd.k8s-sigs.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [nodefeatures]
  matchConditions:
    # These are the account's names in NFD's manifests and in its chart.
    - name: from-nfd-worker
      expression: "request.userInfo.username.matches('^system:serviceaccount:[^:]+:(.+-)?(nfd|node-feature-discovery(-.+)?)-worker$')"
    - name: on-a-node
      expression: "request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].hasValue()"
  variables:
    - name: node
      expression: "request.userInfo.extra['authentication.kubernetes.io/node-name'][0]"
  validations:
    # nfd-master goes by the label. The name counts too, since taking another node's would lock its worker out.
    - expression: >-
        [object, oldObject].all(features, features == null || features.metadata.?name.orValue('') == variables.node &&
        features.metadata.?labels[?'nfd.node.kubernetes.io/node-name'].orValue('') == variables.node)
      message: nfd-worker may write only the NodeFeature of the node that its pod runs on
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hwrules-node-keys
  labels:
    app.kubernetes.io/name: hwrules
    app.kubernetes.io/component: controller
spec:
  policyName: hwrules-node-keys
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hwrules-own-features
  labels:
    app.kubernetes.io/name: hwrules
    app.kubernetes.io/component: controller
spec:
  policyName: hwrules-own-features
  validationActions: [Deny]
