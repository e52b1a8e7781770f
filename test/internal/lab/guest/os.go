package guest

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hwrules/hwrules/test/internal/lab"
)

// OSEnv names the OS of [Shared]'s guest. The default is debian13.
const OSEnv = "HWRULES_LAB_GUEST"

// OS is what a guest runs.
type OS struct {
	Name string
	// Systemd says that systemd is init and manages the pods' cgroups, and that udev loads the drivers of devices.
	Systemd bool
	// Runtime is what containerd runs containers with: runc or crun.
	Runtime string

	arch     architecture
	packages string   // the directory of .tools that holds its kernel and programs
	layers   []string // directories of rootfs/, copied over the packages in this order
	extra    programs // added to the packages' own, or in their place
}

// programs are files below root/ in a directory of .tools.
type programs struct {
	tools string
	files []string
}

var (
	// Debian13 is like a real server: systemd, udev, compressed modules, a containerd with CDI, and crun.
	Debian13 = &OS{Name: "debian13", Systemd: true, arch: amd64, packages: "debian13", layers: []string{"common", "systemd"}, Runtime: "crun"}
	// Containerd2 is Debian13 with containerd 2, whose configuration does not mention CDI.
	Containerd2 = &OS{
		Name: "containerd2", Systemd: true, arch: amd64, packages: "debian13", layers: []string{"common", "systemd", "containerd2"}, Runtime: "crun",
		extra: programs{"containerd2", []string{"usr/bin/containerd", "usr/bin/containerd-shim-runc-v2", "usr/bin/ctr"}},
	}
	// Passthrough is Debian13 on QEMU 10, whose uplink is a card with SR-IOV.
	Passthrough = &OS{Name: "passthrough", Systemd: true, arch: amd64WithIGB, packages: "debian13", layers: Debian13.layers, Runtime: "crun"}
	// Health is Debian13 with two more disks, into which QEMU can inject PCIe errors.
	Health = &OS{Name: "health", Systemd: true, arch: amd64WithAER, packages: "debian13", layers: Debian13.layers, Runtime: "crun"}
	// SecureBoot is Debian13 with mokutil, on firmware that has Microsoft's keys and Secure Boot turned on.
	SecureBoot = &OS{
		Name: "secureboot", Systemd: true, arch: amd64WithSecureBoot, packages: "debian13", layers: Debian13.layers, Runtime: "crun",
		extra: programs{"secureboot", []string{"usr/bin/mokutil"}},
	}
	// Debian12 is the least that runs a kubelet: busybox's init, cgroupfs and runc.
	Debian12 = &OS{Name: "debian12", arch: amd64, packages: "debian12", layers: []string{"common", "busybox"}, Runtime: "runc"}
	// Talos is Debian12 under Talos' name, with CAP_SYS_MODULE and CAP_SYS_BOOT withheld from containerd and the kubelet.
	// Exec keeps both.
	Talos = &OS{Name: "talos", arch: amd64, packages: "debian12", layers: []string{"common", "busybox", "talos"}, Runtime: "runc"}
	// ARM64 has Debian 13's kernel, a device tree and no kubelet. Start it with [BootMachine].
	ARM64 = &OS{Name: "arm64", arch: arm64, packages: "arm64", layers: []string{"common", "busybox", "arm64"}}
)

// Chosen returns the OS that [OSEnv] names.
func Chosen() (*OS, error) {
	var names []string
	for _, o := range []*OS{Debian13, Debian12, Containerd2, Passthrough, Health} {
		if o.Name == cmp.Or(os.Getenv(OSEnv), Debian13.Name) {
			return o, nil
		}
		names = append(names, o.Name)
	}
	return nil, fmt.Errorf("%s is %q; expected one of %s", OSEnv, os.Getenv(OSEnv), strings.Join(names, ", "))
}

func (o *OS) installed() error {
	return lab.Installed(qemu7.tools, o.arch.emulator.tools, o.packages, cmp.Or(o.extra.tools, o.packages))
}

// path returns a path among its unpacked packages, below kernel/ or root/.
func (o *OS) path(elem ...string) string {
	return lab.Root(".tools", o.packages, filepath.Join(elem...))
}

func (o *OS) kernelRelease() (string, error) {
	releases, err := os.ReadDir(o.path("kernel/lib/modules"))
	if err != nil {
		return "", err
	}
	if len(releases) != 1 {
		return "", fmt.Errorf("found %d kernels in %s, want one", len(releases), o.path())
	}
	return releases[0].Name(), nil
}
