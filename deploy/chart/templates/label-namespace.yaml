{{- /*
--create-namespace makes a namespace without labels, where Pod Security may refuse the nodes' pods, and a chart cannot own that namespace.
So a Job labels it. One that was there before is left alone, since it may be shared. A Job that is still there has failed, and is tried again.
Without a cluster, as in `helm template`, every lookup is empty.
*/ -}}
{{- $name := "hwrules-label-namespace" -}}
{{- if and .Release.IsInstall (lookup "v1" "Namespace" "" "kube-system") -}}
{{- if or (not (lookup "v1" "Namespace" "" .Release.Namespace)) (lookup "batch/v1" "Job" .Release.Namespace $name) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "hwrules.preInstall" "0" | nindent 2 }}
---
# To RBAC, a namespace lies within itself, so a Role is enough.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "hwrules.preInstall" "0" | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [{{ .Release.Namespace | quote }}]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "hwrules.preInstall" "1" | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "hwrules.preInstall" "2" | nindent 2 }}
spec:
  backoffLimit: 2
  template:
    spec:
      {{- include "hwrules.pod" . | nindent 6 }}
      {{- include "hwrules.controllerPlacement" . | nindent 6 }}
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      containers:
        - name: label
          image: {{ include "hwrules.image" . | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          command: [/hwrules-controller]
          args: [--label-namespace, {{ print "--namespace=" .Release.Namespace | quote }}]
          resources:
            {{- toYaml .Values.controller.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- include "hwrules.restricted" . | nindent 10 }}
{{- end }}
{{- end }}
