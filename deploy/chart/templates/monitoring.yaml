{{- if dig "monitoring" "enabled" true .Values.AsMap }}
{{- /* A cluster may have only some of the operator's kinds. For `helm template`, naming the group is enough. */}}
{{- $named := and (not (include "hwrules.knowsAPIs" .)) (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1") }}
{{- if or $named (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PodMonitor") }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: hwrules-controller-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "hwrules.monitoringLabels" (list . "podMonitor") | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "hwrules.labels" "controller" | nindent 6 }}
  podMetricsEndpoints:
    - port: http
{{- end }}
{{- if or $named (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PrometheusRule") }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: hwrules-controller-alerts
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "hwrules.monitoringLabels" (list . "rule") | nindent 4 }}
spec:
  {{- .Files.Get "alerts.yaml" | trim | nindent 2 }}
{{- end }}
{{- end }}
