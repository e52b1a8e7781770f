package guest

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/test/internal/lab"
)

// EarlyModules is a file of the guest that stands for an initramfs. Each line is a module
// and its parameters, and loads at boot whatever /etc/modprobe.d says.
const EarlyModules = "/etc/early-modules"

// bootModules reach the disk.
var bootModules = []string{"virtio_pci", "virtio_blk", "ext4"}

// hostModules and their dependencies make up the guest's /lib/modules.
var hostModules = []string{
	// Loaded at boot.
	"virtio_net", "overlay", "veth", "dummy_hcd", "libcomposite", "usb_f_acm", "usb_f_ss_lb",
	// Left for tests.
	"dummy", "ib_core", "ib_uverbs", "vfio-pci", "vfio_iommu_type1", "e1000e", "e1000", "8139cp",
	"cdc_acm", "ftdi_sio", "cp210x", "loop", "nbd", "brd", "tun", "uinput",
}

func kernelRelease() (string, error) {
	releases, err := os.ReadDir(debian("kernel/lib/modules"))
	if err != nil {
		return "", err
	}
	if len(releases) != 1 {
		return "", fmt.Errorf("found %d kernels in .tools/guest, want one", len(releases))
	}
	return releases[0].Name(), nil
}

// ModuleFiles returns the paths, on this machine, of any modules of Debian's
// kernel and their dependencies, in loading order. Use it to fill a driver
// image: ifb, eql and nlmon are small, and absent from the guest.
func (g *Guest) ModuleFiles(modules ...string) ([]string, error) {
	args := []string{"--config", os.DevNull, "--dirname", debian("kernel"), "--set-version", g.Kernel, "--show-depends", "--all"}
	out, err := kmod("modprobe", append(args, modules...)...)
	if err != nil {
		return nil, err
	}
	var files []string
	for line := range strings.Lines(out) {
		if file, ok := strings.CutPrefix(strings.TrimSpace(line), "insmod "); ok && !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	return files, nil
}

// Depmod indexes <root>/lib/modules/<kernel> on this machine.
func (g *Guest) Depmod(root string) error {
	_, err := kmod("depmod", "--basedir", root, g.Kernel)
	return err
}

func kmod(applet string, args ...string) (string, error) {
	cmd := exec.Command(debian("root/bin/kmod"), args...)
	cmd.Args[0] = applet
	return lab.Output(cmd)
}
