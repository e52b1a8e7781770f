# What installs the chart and monitors it.

# conda-forge's Prometheus lacks this program.
install_promtool() { debian promtool promtool; }

build_prometheus_operator() {
	cd "$root/test/tools/prometheus-operator"
	go build -o "$1/bin/" -ldflags '-s -w' tool
	cp -r --no-preserve=mode "$(go list -m -f '{{.Dir}}' github.com/prometheus-operator/prometheus-operator)/example/prometheus-operator-crd" "$1/crds"
}

install_prometheus() {
	debian prometheus prometheus
	once prometheus-operator "$(required tools/prometheus-operator github.com/prometheus-operator/prometheus-operator)" build_prometheus_operator
}

# The lab's own Helm is version 4.
install_helm3() { conda_forge helm3 kubernetes-helm=3.19; }
