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

{{/* Not empty if Helm has the cluster's list of APIs. Its built-in list, which `helm template` goes by, names no kinds. */}}
{{- define "hwrules.knowsAPIs" -}}
{{ if .Capabilities.APIVersions.Has "apps/v1/Deployment" }}true{{ end }}
{{- end }}

{{/*
Not empty if the cluster is known to have no ValidatingAdmissionPolicy. In doubt the policies are rendered, and an old cluster refuses them aloud.
Without a cluster, a version before 1.30 is the user's word only if it cannot be Helm's own default.
*/}}
{{- define "hwrules.lacksPolicies" -}}
{{- with .Capabilities }}
{{- $saidToBeOld := and (semverCompare ">1.20.0, <1.30.0-0" (regexFind "[0-9.]*[0-9]" .KubeVersion.Version)) (semverCompare ">=3.15.0-0" .HelmVersion.Version) }}
{{- if and (not (.APIVersions.Has "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy")) (or (include "hwrules.knowsAPIs" $) $saidToBeOld) }}true{{ end }}
{{- end }}
{{- end }}

{{/*
The labels of an object for the Prometheus Operator. It takes the chart's context and the prefix of a Prometheus' selectors for that kind.
A Prometheus ignores what lacks its labels, and kube-prometheus-stack's wants the name of its own release. So by default they are copied
from the first Prometheus that looks in all namespaces.
*/}}
{{- define "hwrules.monitoringLabels" -}}
{{- $top := first . }}
{{- $kind := last . }}
{{- $labels := dig "monitoring" "labels" dict $top.Values.AsMap }}
{{- if and (not $labels) ($top.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/Prometheus") }}
{{- range (lookup "monitoring.coreos.com/v1" "Prometheus" "" "").items }}
{{- $namespaces := print $kind "NamespaceSelector" }}
{{- if and (not $labels) (hasKey .spec $namespaces) (not (get .spec $namespaces)) }}
{{- $labels = dig (print $kind "Selector") "matchLabels" dict .spec }}
{{- end }}
{{- end }}
{{- end }}
{{- merge dict $labels (include "hwrules.labels" "controller" | fromYaml) | toYaml }}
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
