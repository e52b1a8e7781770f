package expose

import (
	"cmp"
	"slices"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

// Node is a device node that a container gets.
type Node struct {
	sysfs.Node
	// Followed says that a running container may open it again after it has come back under another number.
	Followed bool
}

// hidSubsystems are those of the nodes that the kernel makes for a HID device.
var hidSubsystems = []string{"hidraw", "usbmisc", "input"}

// pickNodes returns the nodes of a device that fit the selectors, in the selectors' order. Without any, it returns the usual ones.
func (r *Resource) pickNodes(d match.Found, selectors []string) []Node {
	var nodes []Node
	for _, node := range d.Nodes {
		ofOtherInterface := node.Interface != nil && !slices.Contains(interfacesOf(d), *node.Interface) && len(d.OnlyInterfaces) > 0
		wanted := selectorIndex(selectors, node) >= 0
		if len(selectors) == 0 {
			// A card that another rule or the host has put on vfio-pci belongs to a VM.
			wanted = isUsual(node, d) && (r.ForVMs || !isVFIO(node))
		}
		if wanted && !ofOtherInterface {
			nodes = append(nodes, Node{Node: node, Followed: r.Follow && canFollow(d.Bus, node)})
		}
	}
	slices.SortStableFunc(nodes, func(a, b Node) int {
		return cmp.Compare(selectorIndex(selectors, a.Node), selectorIndex(selectors, b.Node))
	})
	return nodes
}

// selectorIndex returns the first entry of expose.nodes that fits a node, or -1.
func selectorIndex(selectors []string, node sysfs.Node) int {
	return slices.IndexFunc(selectors, func(selector string) bool {
		return selector == node.Subsystem || sysfs.FitsGlob(selector, node.Path)
	})
}

// isUsual takes only what a dev entry names, and otherwise what drivers have made.
func isUsual(node sysfs.Node, d match.Found) bool {
	if d.Bus == sysfs.Dev {
		return node.Own
	}
	return !node.Own || usedThroughOwnNode(d)
}

// IsLibusbClass is true for scanners and still cameras, printers, and smart-card readers. Their programs pass the kernel's drivers by.
func IsLibusbClass(class string) bool { return class == "06" || class == "07" || class == "0b" }

// usedThroughOwnNode reports whether programs drive a device themselves, as through libusb. They do when no driver has made
// a node for it, and also when it is a mere HID device such as a UPS. The own node gives every interface, so a match of some excludes it.
func usedThroughOwnNode(d match.Found) bool {
	hasDriverNode := slices.ContainsFunc(d.Nodes, func(node sysfs.Node) bool {
		return !node.Own && !slices.Contains(hidSubsystems, node.Subsystem)
	})
	hasLibusbClass := slices.ContainsFunc(d.Interfaces, func(in sysfs.Interface) bool { return IsLibusbClass(in.Class) })
	return (!hasDriverNode || hasLibusbClass) && len(d.OnlyInterfaces) == 0
}
