# Generated from deploy/chart by `go test ./test/deploy -run PlainManifests -update`. Do not edit.
# RBAC cannot limit a right to some fields. With all of them, the controller's token could have Secrets sent anywhere as they are written.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hwrules-controller-writes
  labels:
    app.kubernetes.io/name: hwrules
    app.kubernetes.io/component: controller
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
        resourceNames: [hwrules-rules, zz-hwrules-pods]
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [clusterroles, clusterrolebindings, rolebindings]
        resourceNames: [hwrules-cleanup]
  matchConditions:
    # It names no namespace, so that it still holds when kustomize moves the accounts to another.
    - name: from-the-controller
      expression: "request.userInfo.username.matches('^system:serviceaccount:[^:]+:hwrules-(controller|cleanup)$')"
  variables:
    - name: home
      expression: "request.userInfo.username.split(':')[2]"
    - name: webhooks
      expression: "dyn(object).?webhooks.orValue([])"
    - name: oldWebhooks
      expression: "dyn(oldObject).?webhooks.orValue([])"
  validations:
    - expression: >-
        request.resource.resource != 'validatingwebhookconfigurations' ||
        size(variables.webhooks) == 1 && size(variables.oldWebhooks) == 1 &&
        [[variables.webhooks[0], variables.oldWebhooks[0]], [variables.oldWebhooks[0], variables.webhooks[0]]].all(pair,
        pair[0].all(field, field == 'clientConfig' || pair[0][?field] == pair[1][?field]) &&
        pair[0].clientConfig.all(field, field == 'caBundle' || pair[0].clientConfig[?field] == pair[1].clientConfig[?field]))
      message: hwrules' controller may change only the caBundle of the webhook for rules
      reason: Forbidden
    - expression: >-
        request.resource.resource != 'mutatingwebhookconfigurations' || variables.webhooks.all(webhook,
        webhook.clientConfig.?service.?name.orValue('') == 'hwrules-webhook' && webhook.clientConfig.service['namespace'] == variables.home &&
        webhook.?rules.orValue([]).all(rule, rule.apiGroups == [''] && rule.resources == ['pods'] && rule.operations == ['CREATE']))
      message: hwrules' controller may have only new pods sent, and only to its own Service
      reason: Forbidden
    # Another account that was given these rights would be free of this policy.
    - expression: >-
        request.resource.group != 'rbac.authorization.k8s.io' ||
        !object.metadata.?labels.orValue({}).exists(key, key.contains('aggregate')) && dyn(object).?subjects.orValue([]).all(subject,
        subject.kind == 'ServiceAccount' && subject.name == 'hwrules-cleanup' && subject['namespace'] == variables.home)
      message: hwrules' controller may hand its rights only to its ServiceAccount hwrules-cleanup
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hwrules-controller-writes
  labels:
    app.kubernetes.io/name: hwrules
    app.kubernetes.io/component: controller
spec:
  policyName: hwrules-controller-writes
  validationActions: [Deny]
