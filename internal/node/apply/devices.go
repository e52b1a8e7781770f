package apply

import (
	"slices"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// scan must not run under the records' lock: a read of sysfs can block, and would then hold up every other rule.
func (h Host) scan(scanner *sysfs.Scanner, spec protocol.Spec) (change.Matches, error) {
	var names []string
	for _, a := range deviceActions(newActions(h, &change.Observation{Spec: spec})) {
		names = append(names, a.DeviceNames()...)
	}
	found, all, err := change.Match(scanner, spec, h.Node, names)
	if err != nil || spec.SRIOV == nil {
		return found, err
	}
	cards, err := spec.Matcher(spec.SRIOV.Device)
	if err != nil {
		return nil, err
	}
	found[spec.SRIOV.Device] = withSplitCards(cards, all, h.Node)
	return found, nil
}

// withSplitCards also matches the cards that a Device leaves out once they have virtual functions, as intel-gpu does.
func withSplitCards(matcher *match.Matcher, devices []sysfs.Device, node string) []sysfs.Device {
	unsplit := slices.Clone(devices)
	for i := range unsplit {
		unsplit[i].NumVFs = 0
	}
	return among(devices, slices.Concat(matcher.Devices(devices, node), matcher.Devices(unsplit, node)))
}

// pciNow reads the PCI bus again, since drivers and virtual functions may have changed while the command waited for the lock.
// None of those reads can block.
func (h Host) pciNow() ([]sysfs.Device, error) {
	now := (&sysfs.Scanner{Root: h.Sys}).Scan(sysfs.Scope{Buses: []sysfs.Bus{sysfs.PCI}})
	return now.Devices, now.Err()
}

// among returns those of the devices that are at a matched one's address.
func among(devices, matched []sysfs.Device) []sysfs.Device {
	return slices.DeleteFunc(slices.Clone(devices), func(d sysfs.Device) bool { return !hasAddress(matched, d.Address) })
}

func hasAddress(devices []sysfs.Device, address string) bool {
	return slices.ContainsFunc(devices, func(d sysfs.Device) bool { return d.Address == address })
}

func deviceActions(actions []action) []deviceAction {
	var found []deviceAction
	for _, a := range actions {
		if withDevices, ok := a.(deviceAction); ok {
			found = append(found, withDevices)
		}
	}
	return found
}
