#!/usr/bin/env bash
# Pushes the image and the chart, and writes what goes with them into $OUT. `make release` runs it; see docs/releasing.md.
set -euo pipefail
cd "$(dirname "$0")/.."

die() {
	echo "release: $*" >&2
	exit 1
}

[[ ${REGISTRY:-} ]] || die "REGISTRY is missing; expected one like REGISTRY=registry.example.com/team"
# This is both an image's tag and, without the v, a chart's version.
number='(0|[1-9][0-9]*)'
[[ ${VERSION:-} =~ ^v$number\.$number\.$number(-[0-9A-Za-z.-]+)?$ ]] || die "VERSION is '${VERSION:-}'; expected one like VERSION=v0.2.0"
type -P helm >/dev/null || die "helm is needed: put it on PATH"

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
mkdir -p "$OUT"

hack/chart.sh "$work/chart"

pushed=$(go run ./hack/image -version "$VERSION" -name "$REGISTRY/hwrules:$VERSION" -push ${ARCH:+-arch "$ARCH"})
echo "$pushed"
image=${pushed#pushed }

sed "s|^image: \"\"$|image: \"$image\"|" deploy/chart/values.yaml >"$work/chart/values.yaml"
helm package "$work/chart" --version "${VERSION#v}" --app-version "$VERSION" --destination "$work"
chart=$work/hwrules-${VERSION#v}.tgz

{
	echo "# hwrules $VERSION. It needs Node Feature Discovery, and Kubernetes 1.30 or later."
	cat deploy/kustomize/default/namespace.yaml
	helm template hwrules "$chart" --namespace hwrules
} >"$OUT/install.yaml"
make --no-print-directory dist VERSION="$VERSION" OUT="$OUT" PINNED_IMAGE="$image" ALSO_SUMMED=install.yaml

# The chart goes last, since tools that follow it may install it at once.
helm push "$chart" "oci://$REGISTRY/charts" ${PLAIN_HTTP:+--plain-http}
