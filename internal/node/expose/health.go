package expose

import (
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// faultOf returns a fault of a present device, or of the one that a node which is exposed by its name belongs to. It may return nil.
func (r *Resource) faultOf(d Device, machine Machine) *protocol.Fault {
	if fault := machine.Health.FaultOf(d.Found.Device, r.spec.Devices); fault != nil || d.Bus != sysfs.Dev {
		return fault
	}
	for place := range machine.Health {
		if strings.Contains(d.Found.Path, "/"+place.Address+"/") {
			if fault := machine.Health.FaultOf(sysfs.Device{Bus: place.Bus, Address: place.Address}, r.spec.Devices); fault != nil {
				return fault
			}
		}
	}
	return nil
}

// Units counts what a further pod could be given.
func (r *Resource) Units(v Inventory) (units protocol.Units) {
	for _, d := range v.Devices {
		held, freeBefore := d.HeldShares(), units.Free
		for share, offered := range r.Offered(d) {
			if offered && !held[share] {
				units.Free++
			} else if d.Usable() {
				units.Taken++
			}
		}
		if units.Free > freeBefore {
			units.FreeDevices++
		}
	}
	return units
}

// HoldersOf names the pods that have a device through any of the node's resources, as namespace/name.
// The device must have its nodes. all are the node's devices.
func HoldersOf(d sysfs.Device, all []sysfs.Device, nodeName string, records []Record, holdings Holdings) []string {
	var pods []string
	for _, record := range records {
		comesWithAll := record.givesAlso(d, all, nodeName)
		for _, theirs := range record.Devices {
			if !comesWithAll && !reaches(theirs, record.Histories[theirs.ID], d, all) {
				continue
			}
			for _, holding := range record.holdings(Machine{Holdings: holdings}, theirs.ID) {
				pods = append(pods, holding.Namespace+"/"+holding.Pod)
			}
		}
	}
	slices.Sort(pods)
	return slices.Compact(pods)
}

func (record Record) givesAlso(d sysfs.Device, all []sysfs.Device, nodeName string) bool {
	if record.Spec == nil {
		return false
	}
	resource, err := New(*record.Spec)
	return err == nil && slices.ContainsFunc(resource.also, func(matcher *match.Matcher) bool {
		return slices.ContainsFunc(matcher.Devices(all, nodeName), func(found sysfs.Device) bool { return samePlace(identityOf(found), identityOf(d)) })
	})
}

// reaches reports whether the holders of a resource's device have this one: itself, a part or a node of it, or its IOMMU group.
func reaches(theirs Identity, history History, d sysfs.Device, all []sysfs.Device) bool {
	address, _, _ := strings.Cut(theirs.Address, "-part")
	switch {
	case theirs.Bus == d.Bus && address == d.Address:
		return true
	case !history.Present:
		return false
	case slices.ContainsFunc(history.Nodes, func(n PastNode) bool { return n.Subsystem == "vfio" }):
		return slices.ContainsFunc(all, func(other sysfs.Device) bool {
			return other.Address == address && d.IOMMUGroup != "" && other.IOMMUGroup == d.IOMMUGroup
		})
	}
	return slices.ContainsFunc(history.Nodes, Device{Found: match.Found{Device: d}}.hasNumber)
}
