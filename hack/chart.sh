#!/usr/bin/env bash
# Writes the whole chart into a new folder: deploy/chart, the shipped Rules that it links to, and NFD's chart as a subchart.
# deploy/chart does not declare NFD itself, because Helm installs no chart whose dependency is missing, even one that is turned off.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
out=${1:?usage: chart.sh FOLDER}

# NFD's Go module holds its chart. That gives the version that the tests run, checked against go.sum, with no further registry to reach.
module=sigs.k8s.io/node-feature-discovery
go -C "$root/test/nfd" mod download "$module"
nfd=$(go -C "$root/test/nfd" list -m -f '{{.Dir}}' "$module")

mkdir -p "$(dirname "$out")"
mkdir "$out" "$out/charts"
cp -RL "$root/deploy/chart/." "$out"
subchart=$out/charts/node-feature-discovery
cp -R "$nfd/deployment/helm/node-feature-discovery" "$subchart"
chmod -R u+w "$subchart"
cp "$nfd/LICENSE" "$subchart"

cat >>"$out/Chart.yaml" <<END
dependencies:
  - name: node-feature-discovery
    version: $(sed -n 's/^version: //p' "$subchart/Chart.yaml")
    alias: nfd
    condition: nfd.enabled
END
# Helm turns a subchart on if its condition has no value, as after --reuse-values from a release that had no nfd.enabled.
printf '\n# Added by hwrules.\nenabled: false\n' >>"$subchart/values.yaml"
