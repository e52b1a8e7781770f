package hostdev

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/match"
)

// Other tools look in /dev, and hwrules in sysfs, which has only the kernel's own names for nodes.
// Without the host at hand, a path's name is all that tells a node from a link or a directory.

// directory is a directory in /dev that a container gets whole. The Device matches only its node first,
// so that the directory counts as one device, and contents comes with it.
type directory struct{ glob, first, contents string }

var directories = []directory{
	{"/dev/accel", "accel0", "*"},
	{"/dev/bus/usb", "001/001", "*/*"},
	{"/dev/bus/usb/???", "001", "*"},
	{"/dev/dma_heap", "system", "*"},
	{"/dev/dri", "renderD128", "*"},
	{"/dev/dvb", "adapter0/frontend0", "*/*"},
	{"/dev/dvb/adapter*", "frontend0", "*"},
	{"/dev/infiniband", "uverbs0", "*"},
	{"/dev/input", "event0", "*"},
	{"/dev/net", "tun", "*"},
	{"/dev/snd", "timer", "*"},
	{"/dev/usb", "lp0", "*"},
	{"/dev/vfio", "vfio", "*"},
}

// directoryAt returns the known directory at a path. A glob never counts as one, since each pod would get every directory that it matches.
func directoryAt(p string) (directory, bool) {
	i := slices.IndexFunc(directories, func(d directory) bool { return matchesGlob(d.glob, p) })
	if i < 0 || IsGlob(p) {
		return directory{}, false
	}
	return directories[i], true
}

// staticNodes are made at boot, so that opening one loads its module. Until then, sysfs lacks them.
var staticNodes = map[string]string{
	"/dev/cuse": "cuse", "/dev/fuse": "fuse", "/dev/loop-control": "loop", "/dev/net/tun": "tun", "/dev/ppp": "ppp_generic",
	"/dev/snd/seq": "snd_seq", "/dev/uhid": "uhid", "/dev/uinput": "uinput", "/dev/vfio/vfio": "vfio", "/dev/vhci": "hci_vhci",
	"/dev/vhost-net": "vhost_net", "/dev/vhost-vsock": "vhost_vsock",
}

// kernelNames are common names of nodes, up to their number.
var kernelNames = strings.Fields(`
	apex_ cec fb gpiochip hailo hidraw hpet hwrng i2c- iio:device kfd kmsg kvm lirc loop mali mapper/control media mem mpp_service
	nbd null nvme pps ptp random rfcomm rfkill rga rknpu rtc sev sg sgx_enclave sgx_provision spidev sr tpm tpmrm tty ttyACM ttyAMA ttyGS
	ttyS ttyTHS ttyUSB ttymxc udmabuf urandom v4l-subdev vchiq vcio vcsm-cma video vsock watchdog zero zfs`)

var (
	udevLink     = regexp.MustCompile(`/by-[a-z]+(/|$)|^/dev/(block|char|disk|serial|v4l|zvol)(/|$)`)
	notLinux     = regexp.MustCompile(`^/dev/(tty\.|cu\.|cuaU)`)
	numberOrGlob = regexp.MustCompile(`[\d*?[].*`)
)

// checkNode returns an error if sysfs cannot have a path, and a doubt if it may not.
func checkNode(p string) (doubt string, err error) {
	if err := match.CheckDevGlob(p); err != nil {
		return "", err
	}
	switch {
	case udevLink.MatchString(p):
		return "", fmt.Errorf("%s is made by udev, and is not in sysfs; write a Device with the ids or the port that `hwrules scan` shows", p)
	case notLinux.MatchString(p):
		return "", fmt.Errorf("%s is a name from macOS or BSD, which no Linux node has", p)
	case strings.HasPrefix(p, "/dev/nvidia"):
		return "", fmt.Errorf("NVIDIA's driver does not list %s in sysfs; use NVIDIA's device plugin", p)
	case slices.ContainsFunc(directories, func(d directory) bool { return matchesGlob(d.glob, p) || d.contents == "*/*" && path.Dir(p) == d.glob }):
		return "", fmt.Errorf("%s is a glob of directories, and a Rule cannot make a unit of each; expose the USB or PCI device that has the nodes", p)
	case staticNodes[p] != "":
		doubt = fmt.Sprintf("%s is found only while the module %s is loaded or built in; load it at boot, or from a Rule's driver", p, staticNodes[p])
	case !IsKernelName(p):
		doubt = fmt.Sprintf("%s is found only if that is the kernel's own name for a node; if it is a link made by udev or a directory, "+
			"match the device by the ids that `hwrules scan` shows, and keep the name with expose.path", p)
	}
	return doubt, nil
}

// IsKernelName reports whether a path is among the common names of nodes.
func IsKernelName(p string) bool {
	name := strings.TrimPrefix(p, "/dev/")
	return slices.ContainsFunc(directories, func(d directory) bool { return strings.HasPrefix(p, d.glob+"/") }) ||
		slices.ContainsFunc(kernelNames, func(known string) bool {
			number, ok := strings.CutPrefix(name, known)
			return ok && numberOrGlob.ReplaceAllString(number, "") == ""
		})
}

func matchesGlob(glob, p string) bool {
	ok, _ := path.Match(glob, p) // The globs are this file's own.
	return ok
}

// IsStatic reports whether a path is one of the nodes that are made at boot.
func IsStatic(p string) bool { return staticNodes[p] != "" }
