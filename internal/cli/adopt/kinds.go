package adopt

import (
	"path"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/vfio"
	"github.com/hwrules/hwrules/internal/node/expose"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/rule"
)

// kind is what a USB device is used as.
type kind struct {
	// prefix is that of the node which shows it.
	prefix string
	nodes  []string
	// file names that node in the device's own directory. Without it, programs look for the kernel's names.
	file   string
	follow bool
}

var rawUSB = kind{prefix: "/dev/bus/usb/", nodes: []string{"usb"}, follow: true}

// kinds are in order: a board with a serial port may have a disk for its firmware, and a TV tuner a video node.
var kinds = []kind{
	{prefix: "/dev/tty", nodes: []string{"tty"}, file: "tty", follow: true},
	{prefix: "/dev/dvb/", nodes: []string{"dvb"}},
	{prefix: "/dev/video", nodes: []string{"video4linux", "sound"}, file: "video", follow: true},
	{prefix: "/dev/snd/", nodes: []string{"sound"}},
	{prefix: "/dev/sr", nodes: []string{"block", "scsi_generic"}},
	{prefix: "/dev/sd", nodes: []string{"block"}, file: "disk"},
}

// exposeFor also says where a container finds the device. shipped may be nil.
func exposeFor(name string, d protocol.PresentDevice, shipped *rule.Expose) (e rule.Expose, finds string) {
	e = rule.Expose{Device: name, TakeOver: true}
	if shipped != nil {
		e.Nodes, e.Also, e.Shares = shipped.Nodes, shipped.Also, shipped.Shares
	}
	switch {
	case d.Bus == sysfs.Dev:
		return e, "at " + string(d.Address)
	case vfio.IsDriver(string(d.Driver)):
		return rule.Expose{Device: name, TakeOver: true, Nodes: []string{"vfio"}}, "in /dev/vfio"
	case d.Bus == sysfs.PCI:
		return e, "under the names that it has on the node"
	}

	k := kindOf(d, shipped)
	e.Nodes, e.Follow = k.nodes, k.follow
	shown := nodesWithPrefix(d, k.prefix)
	switch {
	case k.prefix == rawUSB.prefix:
		return e, "in /dev/bus/usb, as libusb does"
	// Which of several serial ports is meant is for the program to say.
	case k.file == "" || (k.file == "tty" && len(shown) > 1):
		e.Follow = false
		return e, "at " + strings.Join(shown, ", ")
	}
	e.Path = path.Join("/dev", name, k.file)
	return e, "at " + e.Path
}

func kindOf(d protocol.PresentDevice, shipped *rule.Expose) kind {
	// A radio, for one, is used through libusb although the kernel has made a TV tuner of it.
	if shipped != nil && slices.Equal(shipped.Nodes, rawUSB.nodes) {
		return rawUSB
	}
	hasLibusbClass := slices.ContainsFunc(d.Classes, func(class protocol.Text) bool { return expose.IsLibusbClass(string(class)) })
	for _, k := range kinds {
		// A printer's disk is its card reader.
		if len(nodesWithPrefix(d, k.prefix)) > 0 && (k.file == "tty" || !hasLibusbClass) {
			return k
		}
	}
	if len(d.Nodes) <= 1 {
		return rawUSB
	}
	// Programs reach a HID device or a printer in either way.
	return kind{prefix: rawUSB.prefix, nodes: []string{"usb", "hidraw", "usbmisc", "input"}, follow: true}
}

func nodesWithPrefix(d protocol.PresentDevice, prefix string) (paths []string) {
	for _, node := range d.Nodes {
		if strings.HasPrefix(string(node), prefix) {
			paths = append(paths, string(node))
		}
	}
	return paths
}
