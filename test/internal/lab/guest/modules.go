package guest

import (
	"os"
	"slices"
	"strings"
)

// EarlyModules is a file of the guest that stands for an initramfs. Each line is a module
// and its parameters, and loads at boot whatever /etc/modprobe.d says.
const EarlyModules = "/etc/early-modules"

// bootModules reach the disk.
var bootModules = []string{"virtio_pci", "virtio_blk", "ext4"}

// hostModules and their dependencies make up the guest's /lib/modules.
var hostModules = []string{
	// Loaded at boot, or by a gadget.
	"virtio_net", "overlay", "veth", "dummy_hcd", "libcomposite", "usb_f_acm", "usb_f_ss_lb", "usb_f_fs", "usb_f_hid",
	// Left for tests.
	"dummy", "ib_core", "ib_uverbs", "vfio-pci", "vfio_iommu_type1", "e1000e", "e1000", "8139cp", "nvme",
	"cdc_acm", "ftdi_sio", "cp210x", "loop", "nbd", "brd", "tun", "uinput", "usbhid", "hid_generic", "evdev",
}

// householdModules add cameras, sound cards, optical drives and I2C buses. Debian's arm64 kernel lacks some of them.
var householdModules = []string{"vhci_hcd", "uvcvideo", "snd_dummy", "scsi_debug", "sr_mod", "sg", "i2c_dev", "i2c_tiny_usb", "i2c_stub"}

// ModuleFiles returns the paths, on this machine, of any modules of Debian's
// kernel and their dependencies, in loading order. Use it to fill a driver
// image: ifb, eql and nlmon are small, and absent from the guest.
func (m *Machine) ModuleFiles(modules ...string) ([]string, error) {
	args := []string{"--config", os.DevNull, "--dirname", m.OS.path("kernel"), "--set-version", m.Kernel, "--show-depends", "--all"}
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
func (m *Machine) Depmod(root string) error {
	_, err := kmod("depmod", "--basedir", root, m.Kernel)
	return err
}
