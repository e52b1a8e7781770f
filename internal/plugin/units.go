// Package plugin offers a Device's matches to pods, through the kubelet's device plugin API.
package plugin

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/hwrules/hwrules/internal/apply/vfio"
	"github.com/hwrules/hwrules/internal/sysfs"
)

// physical is one device that is or was on the node.
type physical struct {
	sysfs.Device
	// nodes are what a pod gets. There are none while it is unplugged or lacks its driver.
	nodes []string
	vfio  bool
}

// inventory is by id. It remembers what was unplugged, so that it returns under the same id.
type inventory map[string]physical

// update returns the inventory after a scan.
func (before inventory) update(matched []sysfs.Device, subsystems []string) inventory {
	after := inventory{}
	for id, d := range before {
		after[id] = physical{Device: d.Device}
	}
	groups := map[string]bool{}
	for _, d := range matched {
		found := physical{Device: d}
		found.nodes, found.vfio = pickNodes(d, subsystems)
		// Only one VM can open an IOMMU group, so its first function stands for all.
		if found.vfio && groups[d.IOMMUGroup] {
			continue
		}
		groups[d.IOMMUGroup] = groups[d.IOMMUGroup] || found.vfio
		after[before.id(d, matched)] = found
	}
	return after
}

// id is a serial if no other device has been seen with it, else the address.
func (before inventory) id(d sysfs.Device, matched []sysfs.Device) string {
	byAddress := safeID(string(d.Bus), d.Address)
	if d.Serial == "" {
		return byAddress
	}
	bySerial := safeID("serial", d.Serial)
	// A twin's arrival must not rename a device that a pod may hold.
	if known, ok := before[bySerial]; ok && known.Address == d.Address {
		return bySerial
	}
	twin := func(other sysfs.Device) bool { return other.Serial == d.Serial && other.Address != d.Address }
	if slices.ContainsFunc(matched, twin) {
		return byAddress
	}
	for id, known := range before {
		if id != bySerial && known.Serial == d.Serial {
			return byAddress
		}
	}
	return bySerial
}

// plainID leaves room for a prefix and a share in the API's 63 characters.
var plainID = regexp.MustCompile(`^[A-Za-z0-9_.:-]{1,44}$`)

func safeID(kind, text string) string {
	if plainID.MatchString(text) {
		return kind + "-" + text
	}
	return fmt.Sprintf("%s-%.16x", kind, sha256.Sum256([]byte(text)))
}

func (v inventory) ids() []string { return slices.Sorted(maps.Keys(v)) }

// pickNodes returns a device's nodes of those subsystems; by default its children's, else its own.
func pickNodes(d sysfs.Device, subsystems []string) (paths []string, isVFIO bool) {
	if d.Driver == vfio.Driver && d.IOMMUGroup != "" && (len(subsystems) == 0 || slices.Contains(subsystems, "vfio")) {
		// These belong to the group, and are not below the device in sysfs.
		paths, isVFIO = []string{"/dev/vfio/" + d.IOMMUGroup, "/dev/vfio/vfio"}, true
	}
	hasChildren := isVFIO || slices.ContainsFunc(d.Nodes, func(n sysfs.Node) bool { return !n.Own })
	nodes := slices.DeleteFunc(slices.Clone(d.Nodes), func(n sysfs.Node) bool {
		if len(subsystems) > 0 {
			return !slices.Contains(subsystems, n.Subsystem)
		}
		return n.Own && hasChildren
	})
	// The first is the one that a path renames.
	slices.SortStableFunc(nodes, func(a, b sysfs.Node) int {
		return cmp.Compare(slices.Index(subsystems, a.Subsystem), slices.Index(subsystems, b.Subsystem))
	})
	for _, node := range nodes {
		paths = append(paths, node.Path)
	}
	return paths, isVFIO
}
