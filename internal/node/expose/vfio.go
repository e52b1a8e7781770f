package expose

import (
	"slices"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/vfio"
)

const (
	vfioDir = "/dev/vfio/"
	// vfioContainer is the one node that every user of vfio opens, besides its group's.
	vfioContainer = vfioDir + "vfio"
)

// vfioNodes returns the nodes through which a function on vfio-pci is used.
// They belong to its IOMMU group and are not below the function in sysfs, so they are looked up by name.
func vfioNodes(d sysfs.Device, all []sysfs.Device, scanner *sysfs.Scanner) []sysfs.Node {
	if d.Driver != vfio.Driver || d.IOMMUGroup == "" {
		return nil
	}
	var nodes []sysfs.Node
	for _, path := range []string{vfioDir + d.IOMMUGroup, vfioContainer} {
		node := sysfs.Node{Subsystem: "vfio", Path: path}
		if i := slices.IndexFunc(all, func(other sysfs.Device) bool { return other.Address == path }); i >= 0 {
			for _, found := range scanner.NodesOf(all[i]) {
				node.Number = found.Number
			}
		}
		nodes = append(nodes, node)
	}
	return nodes
}

func isVFIOGroup(node Node) bool { return node.Subsystem == "vfio" && node.Path != vfioContainer }
