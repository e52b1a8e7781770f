{{/* Names are fixed: node labels are cluster-wide, so a cluster has one hwrules. */}}

{{/* `hwrules uninstall` finds the controller by these. */}}
{{- define "hwrules.labels" -}}
app.kubernetes.io/name: hwrules
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "hwrules.image" -}}
{{ required "image is required: build one with `make image`, then pass --set image=REPOSITORY:TAG" .Values.image }}
{{- end }}

{{/* What the controller's and the source's pod specs share. */}}
{{- define "hwrules.pod" -}}
enableServiceLinks: false
{{- with .Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* helm upgrade --reuse-values keeps the values of a chart that lacked this one. */}}
{{- define "hwrules.startupTaint" -}}
{{ dig "startupTaint" "hwrules.io/starting" .Values.AsMap }}
{{- end }}

{{- define "hwrules.controllerPlacement" -}}
nodeSelector:
  {{- merge (dict "kubernetes.io/os" "linux") (.Values.controller.nodeSelector | default dict) | toYaml | nindent 2 }}
tolerations:
  # The controller must outlast the drain of its own node.
  - {key: hwrules.io/draining, operator: Exists, effect: NoSchedule}
  - {key: node.kubernetes.io/unschedulable, operator: Exists, effect: NoSchedule}
  {{- with include "hwrules.startupTaint" . }}
  # In a new cluster every node may have this one, and only the controller removes it.
  - {key: {{ quote . }}, operator: Exists}
  {{- end }}
  {{- with .Values.controller.tolerations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* A container that Pod Security admits at any level. */}}
{{- define "hwrules.restricted" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65534
  runAsGroup: 65534
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* An object that lasts only until the install begins. It takes the hook's weight. */}}
{{- define "hwrules.preInstall" -}}
labels:
  {{- include "hwrules.labels" "install" | nindent 2 }}
annotations:
  helm.sh/hook: pre-install
  helm.sh/hook-weight: {{ quote . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
