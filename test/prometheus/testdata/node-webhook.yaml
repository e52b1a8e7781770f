# Someone else's webhook, through which the controller's writes to nodes must pass.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: nodes}
webhooks:
  - name: nodes.example.com
    clientConfig: {url: $URL, caBundle: $CA}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}]
    matchConditions: [{name: controller, expression: "request.userInfo.username.endsWith(':hwrules-controller')"}]
    sideEffects: None
    timeoutSeconds: 30
    admissionReviewVersions: [v1]
