# The control plane.

# required DIR MODULE prints the version of MODULE that test/DIR/go.mod names.
required() { go -C "$root/test/$1" list -m -f '{{.Version}}' "$2"; }

build_nfd() {
	local nfd=sigs.k8s.io/node-feature-discovery
	cd "$root/test/nfd"
	# NFD's own image is linked the same way; its manifests mount the host at /host-*.
	go build -o "$1/bin/" -ldflags "-s -w -X $nfd/pkg/version.version=$nfd_version -X $nfd/pkg/utils/hostpath.pathPrefix=/host-" tool
	cp -r --no-preserve=mode "$(go list -m -f '{{.Dir}}' $nfd)/deployment" "$1/deployment"
}

# conda-forge's etcd is too old for the API server to serve a consistent list from its cache.
build_etcd() { go -C "$root/test/tools/etcd" build -o "$1/bin/etcd" -ldflags '-s -w' go.etcd.io/etcd/server/v3; }

# Without its version, the API server would turn on the features of another one.
build_kubernetes() {
	local stamp=k8s.io/component-base/version version
	version=$(required tools/kubernetes k8s.io/kubernetes)
	IFS=. read -r major minor _ <<<"${version#v}"
	go -C "$root/test/tools/kubernetes" build -o "$1/bin/" \
		-ldflags "-s -w -X $stamp.gitVersion=$version -X $stamp.gitMajor=$major -X $stamp.gitMinor=$minor" tool
}

install_cluster() {
	conda_forge kubernetes kubernetes-server=1.34 kubernetes-client=1.34 kubernetes-node=1.34 kubernetes-helm
	once etcd "$(required tools/etcd go.etcd.io/etcd/server/v3)" build_etcd
	nfd_version=$(required nfd sigs.k8s.io/node-feature-discovery)
	once nfd "$nfd_version" build_nfd
	# A lab has no network, and builds the programs it tests.
	(cd "$root" && go mod download)
}

# Control planes for HWRULES_LAB_KUBERNETES.
install_kubernetes-oldest() { conda_forge kubernetes-oldest kubernetes-server=1.30; }

install_kubernetes-newest() { once kubernetes-newest "$(required tools/kubernetes k8s.io/kubernetes)" build_kubernetes; }
