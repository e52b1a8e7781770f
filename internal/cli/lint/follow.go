package lint

import (
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/node/expose"
	"github.com/hwrules/hwrules/pkg/device"
)

// phase is the ids that a USB device has for a time.
type phase struct{ vendor, product, when string }

// coralPhases are those of the USB Coral, which leaves the bus and comes back with other ids when it is first used.
var coralPhases = []phase{{"1a6e", "089a", "before its firmware loads"}, {"18d1", "9302", "once its firmware has loaded"}}

// givesTTY reports whether pods get a tty. Without expose.nodes, it assumes so for the shipped Zigbee and Z-Wave sticks.
func (l linter) givesTTY(o *offer) bool {
	if nodes := o.Spec.Expose.Nodes; len(nodes) > 0 {
		return slices.ContainsFunc(nodes, func(selector string) bool { return selector == "tty" || strings.HasPrefix(selector, "/dev/tty") })
	}
	return slices.ContainsFunc([]string{"zigbee", "zwave"}, func(sticks string) bool {
		return len(slices.Collect(o.device.Shared(l.samplers[sticks]))) > 0
	})
}

func (l linter) hasUSBEntry(name string) bool {
	return slices.ContainsFunc(l.set.Devices[name].Match, func(m device.Match) bool { return m.USB != nil })
}

// followWarnings finds a follow that is needed and absent, or present and of no use.
func (l linter) followWarnings(o *offer) diag.List {
	var diags diag.List
	e := o.Spec.Expose
	if e.Follow && !l.hasUSBEntry(e.Device) {
		diags.Warnf(o.ExposeAt.Follow, "only USB devices are followed, and Device %q has no usb entry; remove follow", e.Device)
	}
	if e.Follow && e.Path != "" && !expose.CanFollowPath(e.Path) {
		diags.Warnf(o.ExposeAt.Path, "%s changes only when the container restarts; for follow, write a path in a directory of its own, such as /dev/%s/tty",
			e.Path, e.Device)
	}
	if e.Follow && e.Path == "" && l.givesTTY(o) {
		diags.Warnf(o.ExposeAt.Follow, "a tty is followed only under a fixed name; add one, such as path: /dev/%s/tty", e.Device)
	}
	servesCoral := slices.ContainsFunc(coralPhases, func(p phase) bool {
		_, served := l.servedByAll(o.device.WithUSBIDs(p.vendor, p.product), o)
		return served
	})
	if !servesCoral {
		return diags
	}
	if !e.Follow {
		diags.Warnf(o.ExposeAt.Device, "Device %q matches a USB Coral, which comes back under another number when its firmware loads, "+
			"so the pod would lose it; add follow: true to expose", e.Device)
	}
	for _, p := range coralPhases {
		if len(slices.Collect(o.device.WithUSBIDs(p.vendor, p.product))) == 0 {
			diags.Warnf(o.ExposeAt.Device, "Device %q misses a USB Coral %s, when it is %s:%s; add the entry usb: {vendor: %[3]q, product: %[4]q} to the Device",
				e.Device, p.when, p.vendor, p.product)
		}
	}
	return diags
}
