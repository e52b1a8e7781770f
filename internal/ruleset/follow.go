package ruleset

import (
	"slices"
	"sync"

	"github.com/hwrules/hwrules/internal/diag"
	"github.com/hwrules/hwrules/internal/match"
	"github.com/hwrules/hwrules/pkg/device"
)

// identity is the ids that a USB device has for a time.
type identity struct {
	vendor, product, when string
	device                *match.Sampler
}

func newIdentity(vendor, product, when string) identity {
	usb := &device.USB{Vendor: device.Values{vendor}, Product: device.Values{product}}
	return identity{vendor, product, when, samplerOf("", device.Spec{Match: []device.Match{{USB: usb}}})}
}

// reenumerating holds, by name, the devices that leave the bus and come back with other ids when they are first used.
var reenumerating = sync.OnceValue(func() map[string][]identity {
	return map[string][]identity{
		"USB Coral": {newIdentity("1a6e", "089a", "before its firmware loads"), newIdentity("18d1", "9302", "once its firmware has loaded")},
	}
})

// followWarnings finds a follow that is needed and absent, or present and of no use.
func (s *search) followWarnings(o *offer) diag.List {
	var diags diag.List
	e := o.Spec.Expose
	if !slices.ContainsFunc(s.set.Devices[e.Device].Match, func(m device.Match) bool { return m.USB != nil }) {
		if e.Follow {
			diags.Warnf(o.exposeAt.follow, "only USB devices are followed, and Device %q has no usb entry; remove follow", e.Device)
		}
		return diags
	}
	for _, name := range sortedKeys(reenumerating()) {
		identities := reenumerating()[name]
		if !slices.ContainsFunc(identities, func(id identity) bool {
			_, served := s.servedByAll(o.device.Shared(id.device), o)
			return served
		}) {
			continue
		}
		if !e.Follow {
			diags.Warnf(o.exposeAt.device, "Device %q matches a %s, which comes back under another number when its firmware loads, so the pod would lose it; add follow: true to expose", e.Device, name)
		}
		for _, id := range identities {
			if !overlap(o.device, id.device) {
				diags.Warnf(o.exposeAt.device, "Device %q misses a %s %s, when it is %s:%s; add the entry usb: {vendor: %[4]q, product: %[5]q} to the Device", e.Device, name, id.when, id.vendor, id.product)
			}
		}
	}
	return diags
}

func overlap(a, b *match.Sampler) bool {
	for range a.Shared(b) {
		return true
	}
	return false
}
