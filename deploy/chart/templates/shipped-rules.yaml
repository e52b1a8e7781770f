{{- with .Values.shippedRules -}}
{{- $files := dict }}
{{- range $path, $_ := $.Files.Glob "shipped/*.yaml" }}
{{- $_ := set $files (base $path | trimSuffix ".yaml") ($.Files.Get $path) }}
{{- end }}
{{- if not $files }}
{{- fail "shippedRules: this copy of the chart has lost its link to the repository's rules; use one from `make chart` or from a release" }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: hwrules-shipped-rules
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "hwrules.labels" "shipped-rules" | nindent 4 }}
    hwrules.io/rules: "true"
data:
  {{- range $name := uniq . }}
  {{- if not (hasKey $files $name) }}
  {{- fail (printf "shippedRules: no shipped rule file is named %q; expected one of %s" $name (keys $files | sortAlpha | join ", ")) }}
  {{- end }}
  {{- dict (print $name ".yaml") (get $files $name) | toYaml | nindent 2 }}
  {{- end }}
{{- end }}
