package lint

import (
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/hardware/hwids"
	"github.com/hwrules/hwrules/internal/node/expose"
	"github.com/hwrules/hwrules/pkg/device"
)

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
	for _, kind := range hwids.FirmwareLoaders {
		// One follow mends all kinds.
		if found := l.firmwareWarnings(o, kind); len(found) > 0 {
			return append(diags, found...)
		}
	}
	return diags
}

// firmwareWarnings finds a rule whose pods would lose their device when they load its firmware.
func (l linter) firmwareWarnings(o *offer, kind hwids.FirmwareLoader) (diags diag.List) {
	e := o.Spec.Expose
	isServed := func(id hwids.USBID) bool {
		_, served := l.servedByAll(o.device.WithUSBIDs(id.Vendor, id.Product), o)
		return served
	}
	if !slices.ContainsFunc(kind.IDs(), isServed) {
		return nil
	}
	if !e.Follow {
		diags.Warnf(o.ExposeAt.Device, "Device %q matches %s, which comes back under another number when its firmware loads, "+
			"so the pod would lose it; add follow: true to expose", e.Device, kind.Name)
	}
	needsOneOf := func(when string, ids ...hwids.USBID) {
		if !slices.ContainsFunc(ids, func(id hwids.USBID) bool { return len(slices.Collect(o.device.WithUSBIDs(id.Vendor, id.Product))) > 0 }) {
			diags.Warnf(o.ExposeAt.Device, "Device %q misses %s %s, when it is %s:%s; add the entry usb: {vendor: %[4]q, product: %[5]q} to the Device",
				e.Device, kind.Name, when, ids[0].Vendor, ids[0].Product)
		}
	}
	needsOneOf("before its firmware loads", kind.Before...)
	needsOneOf("once its firmware has loaded", kind.After)
	return diags
}
