#!/usr/bin/env bash
# Installs what the labs and the linter need into .tools/. See docs/testing.md.
# usage: install-tools.sh [cluster] [lint] [guest]
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
tools=$root/.tools
export CGO_ENABLED=0

die() {
	echo "install-tools: $*" >&2
	exit 1
}

# once DIR KEY COMMAND... runs COMMAND unless .tools/DIR was already made from KEY.
once() (
	dir=$tools/$1 key=$2
	shift 2
	exec 9>"$dir.lock"
	flock 9
	[[ -f $dir/.installed && $(<"$dir/.installed") == "$key" ]] && return
	echo "installing ${dir#"$root"/}" >&2
	rm -rf "$dir"
	"$@" "$dir"
	echo "$key" >"$dir/.installed"
)

from_conda() {
	local conda
	conda=$(type -P micromamba || type -P mamba || type -P conda) ||
		die "micromamba, mamba or conda is needed: install micromamba with your package manager, or as the Mamba project's installation guide describes"
	"$conda" create --yes --quiet --override-channels --channel conda-forge --prefix "${*: -1}" "${@:1:$#-1}"
}

build_nfd() {
	local nfd=sigs.k8s.io/node-feature-discovery
	cd "$root/test/nfd"
	# NFD's own image is linked the same way; its manifests mount the host at /host-*.
	go build -o "$1/bin/" -ldflags "-s -w -X $nfd/pkg/version.version=$nfd_version -X $nfd/pkg/utils/hostpath.pathPrefix=/host-" tool
	cp -r --no-preserve=mode "$(go list -m -f '{{.Dir}}' $nfd)/deployment" "$1/deployment"
}

unpack_debian() {
	local dir=${*: -1} kernel deb
	kernel=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image-/ {print $2; exit}')
	[[ $kernel ]] || die "apt does not know linux-image-amd64: the node lab needs Debian 12 on amd64, after apt-get update"
	mkdir -p "$dir/debs" "$dir/root" "$dir/kernel"
	cd "$dir/debs"
	apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$kernel" "${@:1:$#-1}"
	for deb in *.deb; do
		case $deb in
		linux-image-*) dpkg -x "$deb" ../kernel ;;
		*) dpkg -x "$deb" ../root ;;
		esac
	done
	cd "$dir"
	rm -r debs
	(exec -a depmod root/bin/kmod -b kernel "${kernel#linux-image-}")
}

install_cluster() {
	local packages=(etcd kubernetes-server=1.34 kubernetes-client=1.34 kubernetes-node=1.34 kubernetes-helm)
	once kubernetes "${packages[*]}" from_conda "${packages[@]}"
	nfd_version=$(awk '$1 == "sigs.k8s.io/node-feature-discovery" {print $2}' "$root/test/nfd/go.mod")
	once nfd "$nfd_version" build_nfd
	# A lab has no network, and builds the programs it tests.
	(cd "$root" && go mod download)
}

install_lint() {
	once lint golangci-lint=2 from_conda golangci-lint=2
}

install_guest() {
	local packages=(
		busybox-static containerd runc containernetworking-plugins kmod mount
		libc6 libseccomp2 libkmod2 liblzma5 libssl3 libzstd1 libmount1 libblkid1 libselinux1 libpcre2-8-0
	)
	type -P apt-get >/dev/null || die "the node lab needs Debian 12; make test-short leaves it out"
	PATH=$PATH:/usr/sbin:/sbin type -P qemu-system-x86_64 mke2fs >/dev/null ||
		die "the node lab needs: sudo apt-get install qemu-system-x86 e2fsprogs"
	once guest "${packages[*]}" unpack_debian "${packages[@]}"
}

[[ $(uname -s) == Linux ]] || die "the labs need Linux"
mkdir -p "$tools"
(($#)) || set -- cluster lint guest
for part; do
	case $part in
	cluster | lint | guest) "install_$part" ;;
	*) die "unknown part $part: expected cluster, lint or guest" ;;
	esac
done
