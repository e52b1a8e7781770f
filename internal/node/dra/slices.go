package dra

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/resourceslice"

	"github.com/hwrules/hwrules/internal/node/expose"
)

// maxUnits bounds what shares can put into etcd for one rule and node. Every device is published at least once.
const maxUnits = 2048

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// deviceName turns a device's id into a DNS label. The hash keeps apart the ids that differ only in case or punctuation.
// Claims store these names, and the kubelet stores those of the CDI devices, so they must never change.
func deviceName(id string) string {
	return fmt.Sprintf("%.44s-%.4x", notInName.ReplaceAllString(strings.ToLower(id), "-"), sha256.Sum256([]byte(id)))
}

// unitName names one share of a device. Each is a device to DRA, since sharing one between claims is not stable there.
func unitName(id string, share int) string { return fmt.Sprint(deviceName(id), "-", share) }

// findUnit is the inverse of unitName. For an unknown name it returns a device that is not usable.
func findUnit(inventory expose.Inventory, name string) (d expose.Device, share int) {
	cut := strings.LastIndexByte(name, '-')
	share, _ = strconv.Atoi(name[cut+1:])
	if i := slices.IndexFunc(inventory.Devices, func(d expose.Device) bool { return deviceName(d.ID) == name[:max(0, cut)] }); i >= 0 {
		return inventory.Devices[i], share
	}
	return expose.Device{}, share
}

// resourcesOf returns what a node publishes: one pool, named after the node, with the devices that can be used now.
func resourcesOf(node string, inventory expose.Inventory, shares int, own []string, held sets.Set[string]) resourceslice.DriverResources {
	usable := slices.DeleteFunc(slices.Clone(inventory.Devices), func(d expose.Device) bool { return !d.Usable() })
	if len(usable) == 0 {
		return resourceslice.DriverResources{}
	}
	var units []unit
	holders := make([]int, len(usable))
	for share := range min(shares, max(1, maxUnits/len(usable))) {
		for i, d := range usable {
			u := unit{name: unitName(d.ID, share), device: i, share: share}
			if u.held = held.Has(u.name); u.held {
				holders[i]++
			}
			units = append(units, u)
		}
	}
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
