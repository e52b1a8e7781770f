package dra

import (
	"cmp"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceslice"

	"github.com/hwrules/hwrules/internal/node/expose"
)

// maxUnits bounds what shares can put into etcd for one rule and node. Every device is published at least once.
const maxUnits = 2048

// findUnit returns the device and the share that a name in a slice stands for. For an unknown name the device is not usable.
// Each share is a device to DRA, since sharing one between claims is not stable there.
func findUnit(inventory expose.Inventory, name string) (expose.Device, int) {
	device, share := expose.SplitUnitName(name)
	if i := slices.IndexFunc(inventory.Devices, func(d expose.Device) bool { return expose.DRAName(d.ID) == device }); i >= 0 {
		return inventory.Devices[i], share
	}
	return expose.Device{}, share
}

// resourcesOf returns what a node publishes: one pool, named after the node, with the units that are on offer.
func resourcesOf(node string, resource *expose.Resource, inventory expose.Inventory, own []string) resourceslice.DriverResources {
	usable := slices.DeleteFunc(slices.Clone(inventory.Devices), func(d expose.Device) bool { return !slices.Contains(resource.Offered(d), true) })
	if len(usable) == 0 {
		return resourceslice.DriverResources{}
	}
	var units []unit
	holders := make([]int, len(usable))
	for i, d := range usable {
		held := d.HeldShares()
		holders[i] = len(held)
		for share, offered := range resource.Offered(d)[:min(resource.Shares, max(1, maxUnits/len(usable)))] {
			if offered {
				units = append(units, unit{name: expose.UnitName(expose.DRAName(d.ID), share), device: i, share: share, held: held[share]})
			}
		}
	}
	slices.SortStableFunc(units, func(a, b unit) int { return a.share - b.share })
	// The scheduler of Kubernetes 1.34 takes the slices in any order, so each has every device if they fit.
	perSlice := cmp.Or(resourcev1.ResourceSliceMaxDevices/len(usable)*len(usable), resourcev1.ResourceSliceMaxDevices)
	var pool resourceslice.Pool
	for part := range slices.Chunk(units, perSlice) {
		if len(usable) > 1 {
			orderLeastHeldFirst(part, holders)
		}
		var slice resourceslice.Slice
		for _, u := range part {
			slice.Devices = append(slice.Devices, resourcev1.Device{Name: u.name, Attributes: attributesOf(usable[u.device].Found, own, u.share)})
		}
		pool.Slices = append(pool.Slices, slice)
	}
	return resourceslice.DriverResources{Pools: map[string]resourceslice.Pool{node: pool}}
}

// unit is one share of the usable device with that index.
type unit struct {
	name          string
	device, share int
	held          bool
}

// orderLeastHeldFirst sorts a slice's units for the scheduler, which takes the first free one that fits.
// A unit's rank is how many holders its device has before that one. So pods that take the units in order change nothing.
func orderLeastHeldFirst(units []unit, holders []int) {
	ranks := map[string]int{}
	below, above := slices.Clone(holders), slices.Clone(holders)
	for _, u := range slices.Backward(units) {
		if u.held {
			below[u.device]--
			ranks[u.name] = below[u.device]
		}
	}
	for _, u := range units {
		if !u.held {
			ranks[u.name] = above[u.device]
			above[u.device]++
		}
	}
	slices.SortFunc(units, func(a, b unit) int { return cmp.Or(ranks[a.name]-ranks[b.name], a.device-b.device) })
}
