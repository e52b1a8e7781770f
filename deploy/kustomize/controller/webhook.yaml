# Generated from deploy/chart by `go test ./test/deploy -run PlainManifests -update`. Do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hwrules-webhook
  labels:
    app.kubernetes.io/name: hwrules
    app.kubernetes.io/component: controller
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [hwrules-rules]
    verbs: [get, update]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [zz-hwrules-pods]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hwrules-webhook
  labels:
    app.kubernetes.io/name: hwrules
    app.kubernetes.io/component: controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hwrules-webhook
subjects:
  - kind: ServiceAccount
    name: hwrules-controller
    namespace: "hwrules"
---
apiVersion: v1
kind: Service
metadata:
  name: hwrules-webhook
  namespace: "hwrules"
  labels:
    app.kubernetes.io/name: hwrules
    app.kubernetes.io/component: controller
spec:
  selector:
    app.kubernetes.io/name: hwrules
    app.kubernetes.io/component: controller
  ports:
    - {name: https, port: 443, targetPort: webhook}
---
# While a rule has follow, the controller adds the webhook that drops MKNOD. It is left out here, so that no GitOps tool takes it for drift.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # These are called in order of name, and this one must see what the others add to a pod.
  name: zz-hwrules-pods
  labels:
    app.kubernetes.io/name: hwrules
    app.kubernetes.io/component: controller
  annotations:
    # Otherwise AKS and the controller would keep undoing each other's namespaceSelector.
    admissions.enforcer/disabled: "true"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: hwrules-rules
  labels:
    app.kubernetes.io/name: hwrules
    app.kubernetes.io/component: controller
webhooks:
  - name: rules.hwrules.io
    # The controller fills in caBundle. It is left out here, so that no GitOps tool takes it for drift.
    clientConfig:
      service:
        name: hwrules-webhook
        namespace: "hwrules"
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [configmaps]
    objectSelector:
      matchLabels: {hwrules.io/rules: "true"}
      # In an upgrade the former controller answers, and may not know a field that the new shipped Rules use.
      matchExpressions: [{key: app.kubernetes.io/component, operator: NotIn, values: [shipped-rules]}]
    # The controller's marks change no file, and must not wait for a webhook that a firewall hides.
    matchConditions:
      - name: has-files-to-judge
        expression: >-
          oldObject == null || oldObject.metadata.?labels[?'hwrules.io/rules'].orValue('') != 'true' ||
          object.?data != oldObject.?data || object.?binaryData != oldObject.?binaryData
    # The controller checks every file again, so nothing is lost while it is down.
    failurePolicy: Ignore
    timeoutSeconds: 5
    sideEffects: None
    admissionReviewVersions: [v1]
