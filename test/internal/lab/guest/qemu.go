package guest

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"

	"github.com/hwrules/hwrules/test/internal/lab"
)

const (
	qemu = "qemu-system-x86_64"
	// hostIP is where QEMU's user networking shows the lab's loopback.
	hostIP = "10.0.2.2"
)

// forSpeed spares the emulator work. Without tsc=reliable every look at the clock is a system call that reads
// an emulated timer; without norandmaps every process's libraries are translated anew; and with precise timers
// Go's runtime wakes every 20 µs, while each switch of process empties the emulator's caches.
const forSpeed = "tsc=reliable norandmaps highres=off preempt=none transparent_hugepage=never init_on_alloc=0 randomize_kstack_offset=off " +
	"mitigations=off apparmor=0 audit=0 psi=0 nowatchdog no_timer_check cryptomgr.notests"

// The guest's spare PCI devices. None has a driver until a test loads one.
const (
	NIC1 = "0000:00:05.0" // 8086:10d3, for e1000e; alone in its IOMMU group
	NIC2 = "0000:00:06.0" // likewise

	MultifunctionNIC = "0000:00:07.0" // 8086:100e, for e1000; shares a group with its sibling
	SiblingAudio     = "0000:00:07.1" // 8086:2668

	BridgedNIC      = "0000:01:01.0" // 10ec:8139, for 8139cp; shares a group with a bridge and a stranger
	BridgedStranger = "0000:01:02.0" // 1b36:0005

	BootDisplay = "0000:00:01.0" // 1234:1111
)

var devices = []string{
	"intel-iommu,intremap=on",
	"VGA,addr=01.0,romfile=",
	"virtio-blk-pci,addr=02.0,drive=disk",
	"virtio-net-pci,addr=03.0,netdev=net,romfile=",
	"virtio-blk-pci,addr=04.0,drive=features",
	"e1000e,addr=05.0,romfile=",
	"e1000e,addr=06.0,romfile=",
	"e1000,addr=07.0,multifunction=on,romfile=",
	"intel-hda,addr=07.1",
	"pcie-pci-bridge,addr=08.0,id=bridge",
	"rtl8139,bus=bridge,addr=01.0,romfile=",
	"pci-testdev,bus=bridge,addr=02.0",
}

func (g *Guest) qemuArgs() []string {
	cpu := "host"
	if g.Accelerator == "tcg" {
		// Emulated vector instructions are slower than the plain code they replace.
		cpu = "qemu64,+rdrand"
	}
	args := []string{
		"-nodefaults", "-display", "none", "-serial", "stdio",
		"-machine", "q35,kernel-irqchip=split", "-accel", g.Accelerator, "-cpu", cpu, "-smp", "2", "-m", "3072",
		"-kernel", debian("kernel/boot/vmlinuz-" + g.Kernel),
		"-initrd", g.Path(g.Name, "initramfs.cpio"),
		"-append", fmt.Sprintf("console=ttyS0 quiet intel_iommu=on iommu=pt %s apiserver=%s:%d", forSpeed, hostIP, g.Port),
		"-drive", "if=none,id=disk,format=raw,cache=unsafe,file=" + g.Path(g.Name, "disk.img"),
		"-drive", "if=none,id=features,format=raw,cache=unsafe,file=" + g.Path(g.Name, "features.img"),
		"-netdev", fmt.Sprintf("user,id=net,ipv6=off,hostfwd=tcp:%s-:7000", lab.Loopback(g.agentPort)),
	}
	for _, device := range devices {
		args = append(args, "-device", device)
	}
	return args
}

// accelerator asks the CPU as well as /dev/kvm: some virtual machines offer the
// device without hardware support, and an ordinary kernel hangs on it.
func accelerator() string {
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

func installed() error {
	if _, err := exec.LookPath(qemu); err != nil {
		return fmt.Errorf("%s: %w", qemu, lab.ErrMissing)
	}
	return lab.Installed("guest")
}

// debian returns a path among the unpacked Debian packages.
func debian(path string) string { return lab.Root(".tools/guest", path) }
