package guest

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"

	"github.com/hwrules/hwrules/test/internal/lab"
)

// hostIP is where QEMU's user networking shows the lab's loopback.
const hostIP = "10.0.2.2"

// forSpeed spares the emulator work. Without tsc=reliable every look at the clock is a system call that reads
// an emulated timer; without norandmaps every process's libraries are translated anew; and with precise timers
// Go's runtime wakes every 20 µs, while each switch of process empties the emulator's caches.
const forSpeed = "tsc=reliable norandmaps highres=off preempt=none transparent_hugepage=never init_on_alloc=0 randomize_kstack_offset=off " +
	"mitigations=off apparmor=0 audit=0 psi=0 nowatchdog no_timer_check cryptomgr.notests"

// The spare PCI devices of an amd64 guest. None has a driver until udev or a test loads one.
const (
	NIC1 = "0000:00:05.0" // 8086:10d3, for e1000e; alone in its IOMMU group
	NIC2 = "0000:00:06.0" // likewise

	MultifunctionNIC = "0000:00:07.0" // 8086:100e, for e1000; shares a group with its sibling
	SiblingAudio     = "0000:00:07.1" // 8086:2668

	BridgedNIC      = "0000:01:01.0" // 10ec:8139, for 8139cp; shares a group with a bridge and a stranger
	BridgedStranger = "0000:01:02.0" // 1b36:0005

	// SRIOVDisk is the only device with SR-IOV in QEMU 7.2.
	SRIOVDisk = "0000:02:00.0" // 1b36:0010, for nvme; makes up to 4 virtual functions

	BootDisplay = "0000:00:01.0" // 1234:1111
)

// architecture is a kind of emulated board.
type architecture struct {
	name       string // as GOARCH
	emulator   emulator
	qemu       string
	board      string
	cpu        string // when it is emulated
	kernelArgs string
	devices    []string // beside labDisks, with one for the netdev "net"
	modules    []string // beside hostModules
	early      []string // beside bootModules
	// secureBoot starts the kernel through OVMF, shim and GRUB. Otherwise QEMU starts it by itself.
	secureBoot bool
	// moreArgs, if set, gives further arguments of QEMU.
	moreArgs func(*Machine) []string
}

var labDisks = []string{"virtio-blk-pci,addr=02.0,drive=disk", "virtio-blk-pci,addr=04.0,drive=features"}

const virtioUplink = "virtio-net-pci,addr=03.0,netdev=net,romfile="

var amd64 = architecture{
	name: "amd64", emulator: qemu7, qemu: "qemu-system-x86_64", board: "q35,kernel-irqchip=split",
	// Emulated vector instructions are slower than the plain code they replace.
	cpu:        "qemu64,+rdrand",
	kernelArgs: "console=ttyS0 intel_iommu=on iommu=pt",
	modules:    householdModules,
	devices: []string{
		"intel-iommu,intremap=on",
		"VGA,addr=01.0,romfile=",
		"e1000e,addr=05.0,romfile=",
		"e1000e,addr=06.0,romfile=",
		"e1000,addr=07.0,multifunction=on,romfile=",
		"intel-hda,addr=07.1",
		"pcie-pci-bridge,addr=08.0,id=bridge",
		"rtl8139,bus=bridge,addr=01.0,romfile=",
		"pci-testdev,bus=bridge,addr=02.0",
		"pcie-root-port,addr=09.0,id=rootport,chassis=1",
		"nvme-subsys,id=subsystem",
		"nvme,bus=rootport,serial=lab,subsys=subsystem,sriov_max_vfs=4,sriov_vq_flexible=8,sriov_vi_flexible=4",
		virtioUplink,
	},
}

// IGB is the uplink of Passthrough, whose only other spare devices are NIC1, NIC2 and BootDisplay.
const IGB = "0000:01:00.0" // 8086:10c9, for igb; makes up to 7 virtual functions, 8086:10ca, for igbvf

var amd64WithIGB = architecture{
	name: amd64.name, emulator: qemu10, qemu: amd64.qemu, board: amd64.board, cpu: amd64.cpu, kernelArgs: amd64.kernelArgs,
	early: []string{"igb"}, modules: []string{"igbvf"},
	devices: []string{
		// As for nested virtualization, the guest tells this IOMMU of each mapping that it makes.
		"intel-iommu,intremap=on,caching-mode=on",
		"VGA,addr=01.0,romfile=",
		"pcie-root-port,addr=03.0,id=rootport,chassis=1",
		"igb,bus=rootport,netdev=net,romfile=",
		"e1000e,addr=05.0,romfile=",
		"e1000e,addr=06.0,romfile=",
	},
}

// Without a display, the firmware and MokManager use the serial console.
var amd64WithSecureBoot = architecture{
	name: amd64.name, emulator: qemu7, qemu: amd64.qemu, board: "q35,smm=on", cpu: amd64.cpu, kernelArgs: "console=ttyS0",
	early: []string{"efivarfs"}, devices: []string{virtioUplink}, secureBoot: true,
}

// Without firmware, this board describes itself to the kernel in a device tree. Its CPU is the Raspberry Pi 4's.
var arm64 = architecture{
	name: "arm64", emulator: qemu7, qemu: "qemu-system-aarch64", board: "virt", cpu: "cortex-a72", kernelArgs: "console=ttyAMA0",
	devices: []string{virtioUplink},
}

// qemuCommand is ready once the agent answers. The agent forwards the kubernetes Service to apiServer, unless that is "".
func (m *Machine) qemuCommand(apiServer string) lab.Command {
	arch, cpu := m.OS.arch, "host"
	if m.Accelerator == "tcg" {
		cpu = arch.cpu
	}
	args := []string{
		"-L", arch.emulator.path("usr/share/qemu"), "-L", arch.emulator.path("usr/share/seabios"),
		"-nodefaults", "-no-user-config", "-display", "none",
		"-machine", arch.board, "-accel", m.Accelerator, "-cpu", cpu, "-smp", "2", "-m", "3072",
		"-drive", "if=none,id=disk,format=raw,cache=unsafe,file=" + m.file("disk.img"),
		"-drive", "if=none,id=features,format=raw,cache=unsafe,file=" + m.file("features.img"),
		"-netdev", fmt.Sprintf("user,id=net,ipv6=off,hostfwd=tcp:%s-:7000", lab.Loopback(m.agentPort)),
	}
	kernelArgs := fmt.Sprintf("%s quiet net.ifnames=0 %s apiserver=%s", arch.kernelArgs, forSpeed, apiServer)
	var prepare func() error
	if arch.secureBoot {
		args, prepare = append(args, m.secureBootArgs()...), func() error { return m.makeEFIPartition(kernelArgs) }
	} else {
		args = append(args, "-serial", "stdio", "-kernel", m.kernelImage(), "-initrd", m.file("initramfs.cpio"), "-append", kernelArgs)
	}
	if arch.moreArgs != nil {
		args = append(args, arch.moreArgs(m)...)
	}
	// An IOMMU must come before the devices that it serves.
	for _, device := range slices.Concat(arch.devices, labDisks) {
		args = append(args, "-device", device)
	}
	cmd := arch.emulator.command("usr/bin/"+arch.qemu, args...)
	return lab.Command{Name: "console@" + m.Name, Path: cmd.Path, Args: cmd.Args[1:], Env: cmd.Env, Prepare: prepare, Ready: func() error {
		_, err := m.BootID(context.Background())
		return err
	}}
}

func (m *Machine) kernelImage() string { return m.OS.path("kernel/boot/vmlinuz-" + m.Kernel) }

// accelerator asks the CPU as well as /dev/kvm: some virtual machines offer the
// device without hardware support, and an ordinary kernel hangs on it.
func (a architecture) accelerator() string {
	if a.name != runtime.GOARCH {
		return "tcg"
	}
	if forced := os.Getenv("HWRULES_LAB_ACCEL"); forced != "" {
		return forced
	}
	cpus, _ := os.ReadFile("/proc/cpuinfo")
	if !regexp.MustCompile(`\b(vmx|svm)\b`).Match(cpus) {
		return "tcg"
	}
	kvm, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
	if err != nil {
		return "tcg"
	}
	_ = kvm.Close()
	return "kvm"
}
