{{- /* This file renders no object. It says what Helm could not find out, so that nothing is left out in silence. */ -}}
{{- if not (dig "enabled" true .Values.AsMap) }}
{{- fail "enabled is false, yet the chart is rendered; only a parent chart can turn it off, by `condition: hwrules.enabled` in its dependencies" }}
{{- end }}
{{- if not (lookup "v1" "Namespace" "" "kube-system") }}
# Rendered without a cluster.
# - Namespace {{ .Release.Namespace }} must have the label pod-security.kubernetes.io/enforce=privileged.
{{- if (.Values.nfd).enabled }}
# - The cluster must have no other Node Feature Discovery. Render its CRDs with --include-crds.
{{- end }}
{{- if include "hwrules.lacksPolicies" . }}
# - The admission policies are left out, because they need Kubernetes 1.30.
{{- end }}
{{- if not (or (include "hwrules.knowsAPIs" .) (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
# - For OpenShift, render with --api-versions security.openshift.io/v1.
{{- end }}
{{- if and (dig "monitoring" "enabled" true .Values.AsMap) (not (dig "monitoring" "labels" dict .Values.AsMap)) }}
# - For the Prometheus Operator, render with --api-versions monitoring.coreos.com/v1, and set monitoring.labels to those that it selects.
{{- end }}
{{- end }}
