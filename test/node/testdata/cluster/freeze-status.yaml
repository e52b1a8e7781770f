# Keeps the status of the rule "lasting"'s pod as it is, as a slow kubelet would.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: freeze-status}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {hwrules.io/rule: lasting}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/status]}]
  validations: [{expression: "false"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: freeze-status}
spec:
  policyName: freeze-status
  validationActions: [Deny]
