{{- if dig "webhook" "enabled" true .Values.AsMap }}
apiVersion: v1
kind: Service
metadata:
  name: hwrules-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "hwrules.labels" "controller" | nindent 4 }}
spec:
  selector:
    {{- include "hwrules.labels" "controller" | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: webhook}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: hwrules-rules
  labels:
    {{- include "hwrules.labels" "controller" | nindent 4 }}
webhooks:
  - name: rules.hwrules.io
    # The controller fills in caBundle. It is left out here, so that no GitOps tool takes it for drift.
    clientConfig:
      service:
        name: hwrules-webhook
        namespace: {{ .Release.Namespace | quote }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [configmaps]
    objectSelector:
      matchLabels: {hwrules.io/rules: "true"}
      # In an upgrade the former controller answers, and may not know a field that the new shipped Rules use.
      matchExpressions: [{key: app.kubernetes.io/component, operator: NotIn, values: [shipped-rules]}]
    {{- if not (include "hwrules.lacksPolicies" .) }}
    # The controller's marks change no file, and must not wait for a webhook that a firewall hides.
    matchConditions:
      - name: has-files-to-judge
        expression: >-
          oldObject == null || oldObject.metadata.?labels[?'hwrules.io/rules'].orValue('') != 'true' ||
          object.?data != oldObject.?data || object.?binaryData != oldObject.?binaryData
    {{- end }}
    # The controller checks every file again, so nothing is lost while it is down.
    failurePolicy: Ignore
    timeoutSeconds: 5
    sideEffects: None
    admissionReviewVersions: [v1]
---
# While a rule has follow, the controller adds the webhook that drops MKNOD. It is left out here, so that no GitOps tool takes it for drift.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # These are called in order of name, and this one must see what the others add to a pod.
  name: zz-hwrules-pods
  labels:
    {{- include "hwrules.labels" "controller" | nindent 4 }}
  annotations:
    # Otherwise AKS and the controller would keep undoing each other's namespaceSelector.
    admissions.enforcer/disabled: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hwrules-webhook
  labels:
    {{- include "hwrules.labels" "controller" | nindent 4 }}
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
    {{- include "hwrules.labels" "controller" | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hwrules-webhook
subjects:
  - kind: ServiceAccount
    name: hwrules-controller
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
