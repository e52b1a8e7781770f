#!/usr/bin/env bash
# Installs what the labs and the linter need into .tools/. See docs/testing.md.
# usage: install-tools.sh cluster|programs|lint|libusb|debian12|debian13|arm64|builder|usb-programs|promtool|etcd|peer...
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
		die "micromamba is needed: get it as https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html says, and put it on PATH"
	"$conda" create --yes --quiet --override-channels --channel conda-forge --prefix "${*: -1}" "${@:1:$#-1}"
}

build_nfd() {
	local nfd=sigs.k8s.io/node-feature-discovery
	cd "$root/test/nfd"
	# NFD's own image is linked the same way; its manifests mount the host at /host-*.
	go build -o "$1/bin/" -ldflags "-s -w -X $nfd/pkg/version.version=$nfd_version -X $nfd/pkg/utils/hostpath.pathPrefix=/host-" tool
	cp -r --no-preserve=mode "$(go list -m -f '{{.Dir}}' $nfd)/deployment" "$1/deployment"
}

go_install() { GOBIN=$2/bin go install -ldflags '-s -w' "$1"; }

# from_go DIR PACKAGE@VERSION
from_go() { once "$1" "$2" go_install "$2"; }

# conda_forge DIR PACKAGE...
conda_forge() { once "$1" "${*:2}" from_conda "${@:2}"; }

# debian DIR PACKAGE...
debian() { once "$1" "${*:2}" "$root/test/unpack-debian.sh" trixie amd64 "${@:2}"; }

unpack_guest() {
	local kernel=${*: -1}/kernel emulator=$tools/emulator/root
	local lib=lib/x86_64-linux-gnu
	"$root/test/unpack-debian.sh" "$@"
	"$emulator/$lib/ld-linux-x86-64.so.2" --library-path "$emulator/$lib:$emulator/usr/$lib" --argv0 depmod \
		"$emulator/bin/kmod" --basedir "$kernel" "$(ls "$kernel/lib/modules")"
}

# guest DIR SUITE ARCH PACKAGE... installs a guest's packages, and the programs that build its disk and run it.
guest() {
	local emulator=(bookworm amd64 qemu-system-x86 qemu-system-arm e2fsprogs kmod busybox-static)
	local packages=("${@:2}" busybox-static kmod mount)
	[[ $(uname -m) == x86_64 ]] || die "the node lab needs an amd64 machine; make test-short leaves it out"
	once emulator "${emulator[*]}" "$root/test/unpack-debian.sh" "${emulator[@]}"
	once "$1" "${packages[*]}" unpack_guest "${packages[@]}"
}

install_cluster() {
	conda_forge kubernetes etcd kubernetes-server=1.34 kubernetes-client=1.34 kubernetes-node=1.34 kubernetes-helm
	nfd_version=$(awk '$1 == "sigs.k8s.io/node-feature-discovery" {print $2}' "$root/test/nfd/go.mod")
	once nfd "$nfd_version" build_nfd
	# A lab has no network, and builds the programs it tests.
	(cd "$root" && go mod download)
}

# A builder image for drivers, with a DKMS package to build in it, and a second kernel to build for.
install_builder() {
	local packages=(
		trixie amd64 base-files bash coreutils dash diffutils dpkg findutils grep gzip mawk sed tar util-linux xz-utils
		gcc make patch dkms libelf1t64 acpi-call-dkms
	)
	once builder "${packages[*]}" "$root/test/unpack-debian.sh" "${packages[@]}"
	guest debian13-next trixie amd64 base-files linux-{image,headers}-rt-amd64
}

[[ $(uname -s) == Linux ]] || die "the labs need Linux"
mkdir -p "$tools"
for part; do
	case $part in
	cluster) install_cluster ;;
	programs) conda_forge programs patch unzip openssl ;;
	lint) conda_forge lint golangci-lint=2 actionlint ;;
	# A newer C library would mark the programs as needing a newer CPU than the guest's.
	libusb) conda_forge libusb gcc=15 sysroot_linux-64=2.28 pkg-config libusb ;;
	debian12) guest debian12 bookworm amd64 linux-image-amd64 containerd runc containernetworking-plugins libcap2-bin ;;
	debian13) guest debian13 trixie amd64 linux-{image,headers}-amd64 containerd crun containernetworking-plugins systemd-sysv udev dbus ;;
	arm64) guest arm64 trixie arm64 linux-image-arm64 base-files ;;
	builder) install_builder ;;
	usb-programs) debian usb-programs nut-server nut-client rtl-sdr python3-serial dfu-util usbutils alsa-utils v4l-utils sg3-utils i2c-tools ;;
	# conda-forge's Prometheus lacks this program.
	promtool) debian promtool promtool ;;
	# conda-forge's is too old for the API server to serve a consistent list from its cache.
	etcd) debian etcd etcd-server ;;
	# The benchmarks' reference for exposing devices.
	peer) from_go peer github.com/squat/generic-device-plugin@v0.0.0-20260515115838-2cc50b05d4d2 ;;
	*) die "unknown part $part: expected cluster, programs, lint, libusb, debian12, debian13, arm64, builder, usb-programs, promtool, etcd or peer" ;;
	esac
done
