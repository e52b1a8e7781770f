{{- /* NFD itself is a subchart, which hack/chart.sh adds. This file renders nothing, and refuses what would go wrong with it. */ -}}
{{- if (.Values.nfd).enabled }}

{{- if not .Subcharts.nfd }}
{{- fail "nfd.enabled: a clone's chart does not hold NFD's; install with `make deploy`, or use a chart from `make chart` or from a release" }}
{{- end }}

{{- if ne .Values.nfd.fullnameOverride "hwrules-nfd" }}
{{- fail "nfd.fullnameOverride must stay hwrules-nfd; if you gave --reuse-values, give --reset-then-reuse-values instead" }}
{{- end }}

{{- /* Two NFDs keep removing each other's labels. Once ours is there, refusing would only block upgrades. */}}
{{- if not (lookup "v1" "ServiceAccount" .Release.Namespace "hwrules-nfd") }}
{{- range $kind := list "DaemonSet" "Deployment" }}
{{- range $workload := (lookup "apps/v1" $kind "" "").items }}
{{- range .spec.template.spec.containers }}
{{- if regexMatch (index $.Chart.Annotations "hwrules.io/nfd-containers") (print .image " " .command) }}
{{- fail (printf "nfd.enabled: the cluster already has NFD, as %s %s/%s; set nfd.enabled=false to use that one" $kind $workload.metadata.namespace $workload.metadata.name) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- if and .Release.IsUpgrade (include "hwrules.knowsAPIs" .) (not (.Capabilities.APIVersions.Has "nfd.k8s-sigs.io/v1alpha1")) }}
{{- fail "nfd.enabled: Helm adds no CRDs in an upgrade; first run `helm show crds CHART | kubectl apply --server-side -f -`" }}
{{- end }}

{{- /* In a new cluster every node may have this taint, and keeps it until nfd-master has labelled it. */}}
{{- with $taint := .Values.startupTaint }}
{{- $tolerated := false }}
{{- range $.Values.nfd.master.tolerations }}
{{- $tolerated = or $tolerated (not .key) (eq (toString .key) $taint) }}
{{- end }}
{{- if not $tolerated }}
{{- fail (printf "nfd.master.tolerations lacks the startupTaint; add {key: %s, operator: Exists}" $taint) }}
{{- end }}
{{- end }}

{{- end }}
