{{- with .Values.rules -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: hwrules-rules
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "hwrules.labels" "rules" | nindent 4 }}
    hwrules.io/rules: "true"
data:
  {{- toYaml . | nindent 2 }}
{{- end }}
