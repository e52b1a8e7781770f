# The control plane.

build_nfd() {
	local nfd=sigs.k8s.io/node-feature-discovery
	cd "$root/test/nfd"
	# NFD's own image is linked the same way; its manifests mount the host at /host-*.
	go build -o "$1/bin/" -ldflags "-s -w -X $nfd/pkg/version.version=$nfd_version -X $nfd/pkg/utils/hostpath.pathPrefix=/host-" tool
	cp -r --no-preserve=mode "$(go list -m -f '{{.Dir}}' $nfd)/deployment" "$1/deployment"
}

install_cluster() {
	conda_forge kubernetes etcd kubernetes-server=1.34 kubernetes-client=1.34 kubernetes-node=1.34 kubernetes-helm
	nfd_version=$(awk '$1 == "sigs.k8s.io/node-feature-discovery" {print $2}' "$root/test/nfd/go.mod")
	once nfd "$nfd_version" build_nfd
	# A lab has no network, and builds the programs it tests.
	(cd "$root" && go mod download)
}

# conda-forge's is too old for the API server to serve a consistent list from its cache.
install_etcd() { debian etcd etcd-server; }
