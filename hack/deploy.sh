#!/usr/bin/env bash
# Pushes the image, and installs or upgrades the chart in kubectl's cluster. `make deploy` runs it; see docs/install.md.
set -euo pipefail
cd "$(dirname "$0")/.."
# Standard output is kept for the result.
exec 3>&1 >&2

die() {
	echo "deploy: $*"
	exit 1
}

[[ $IMAGE == */* ]] || die "IMAGE names no registry; expected one like IMAGE=registry.example.com/hwrules:0.1.0"
for program in go helm kubectl; do
	type -P $program >/dev/null || die "$program is needed: put it on PATH"
done

# The build takes minutes, in which the current context may be switched.
context=$(kubectl config current-context)
kubectl() { command kubectl --context "$context" --namespace "$NAMESPACE" "$@"; }
helm() { command helm --kube-context "$context" --namespace "$NAMESPACE" "$@"; }
echo "deploying to namespace $NAMESPACE of context $context"

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
hack/chart.sh "$work/chart"

# Later values win: NFD for a cluster that has none, then those of the installed release, then this run's.
values=()
nfd="the cluster's NFD"
containers=$(kubectl get daemonsets,deployments --all-namespaces -o jsonpath='{range .items[*].spec.template.spec.containers[*]}{.image} {.command}{"\n"}{end}')
if ! grep -Eq "$(sed -n 's|^ *hwrules.io/nfd-containers: ||p' deploy/chart/Chart.yaml)" <<<"$containers"; then
	nfd="no NFD to label the nodes"
	echo 'nfd: {enabled: true}' >"$work/nfd.yaml"
	values+=(--values "$work/nfd.yaml")
fi
installed=$(helm list --filter '^hwrules$' --deployed --failed --pending --short)
if [[ $installed ]]; then
	helm get values hwrules --output yaml >"$work/installed.yaml"
	values+=(--values "$work/installed.yaml")
fi
values+=(${VALUES:+--values "$VALUES"} ${RULES:+--set "shippedRules={$RULES}"} --set "image=$IMAGE")

# The chart refuses a mistaken value here, before the build and before anything is changed.
helm template hwrules "$work/chart" "${values[@]}" --dry-run=server --include-crds --output-dir "$work/rendered" >/dev/null

echo "building $IMAGE"
pushed=$(go run ./hack/image -version "$VERSION" -name "$IMAGE" -push ${ARCH:+-arch "$ARCH"})
echo "$pushed"

sed "s/^  name: hwrules$/  name: \"$NAMESPACE\"/" deploy/kustomize/default/namespace.yaml | kubectl apply --server-side --force-conflicts --field-manager hwrules-deploy -f -

if crds=$(compgen -G "$work/rendered/hwrules/charts/*/crds"); then
	nfd="an NFD of its own"
	# Helm neither adds nor updates CRDs in an upgrade.
	kubectl apply --server-side --force-conflicts -f "$crds"
	kubectl wait --for=condition=Established -f "$crds"
fi

# With the digest, a new build under the same tag reaches the nodes.
helm upgrade --install hwrules "$work/chart" --reset-values --skip-crds "${values[@]}" --set "image=${pushed#pushed }"
# Helm's --wait would also wait for the DaemonSets' pods on a node that is switched off.
kubectl rollout status deployment --selector 'app.kubernetes.io/name in (hwrules, nfd)' --timeout 5m
echo "hwrules runs in namespace $NAMESPACE, with $nfd." >&3
