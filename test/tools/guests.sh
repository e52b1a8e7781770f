# The guests of the node lab, and what runs in them.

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

install_debian12() { guest debian12 bookworm amd64 linux-image-amd64 containerd runc containernetworking-plugins libcap2-bin; }

install_debian13() { guest debian13 trixie amd64 linux-{image,headers}-amd64 containerd crun containernetworking-plugins systemd-sysv udev dbus; }

install_arm64() { guest arm64 trixie arm64 linux-image-arm64 base-files; }

# A builder image for drivers, with a DKMS package to build in it, and a second kernel to build for.
install_builder() {
	local packages=(
		trixie amd64 base-files bash coreutils dash diffutils dpkg findutils grep gzip mawk sed tar util-linux xz-utils
		gcc make patch dkms libelf1t64 v4l2loopback-dkms
	)
	once builder "${packages[*]}" "$root/test/unpack-debian.sh" "${packages[@]}"
	guest debian13-next trixie amd64 base-files linux-{image,headers}-rt-amd64
}

install_usb-programs() { debian usb-programs nut-server nut-client rtl-sdr python3-serial dfu-util usbutils alsa-utils v4l-utils sg3-utils i2c-tools; }

# The benchmarks' reference for exposing devices.
install_peer() { from_go peer github.com/squat/generic-device-plugin@v0.0.0-20260515115838-2cc50b05d4d2; }

# Debian 13 has only containerd 1.7. The next release's programs run on it.
install_containerd2() {
	install_debian13
	once containerd2 "forky containerd" "$root/test/unpack-debian.sh" forky amd64 containerd
}

# The other guests' QEMU has no network card with SR-IOV. This one also runs in a pod.
install_passthrough() {
	install_debian13
	debian qemu10 qemu-system-x86
}

install_secureboot() {
	install_debian13
	debian secureboot ovmf shim-signed grub-efi-amd64-signed mokutil
}
