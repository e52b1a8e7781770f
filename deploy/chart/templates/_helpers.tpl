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
