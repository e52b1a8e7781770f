package expose

import (
	"slices"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/vfio"
)

const (
	vfioDir = "/dev/vfio/"
	// vfioContainer is the one node that every user of vfio opens, besides its group's.
	vfioContainer = vfioDir + "vfio"
)

// vfioNodes returns the nodes through which a function on vfio-pci, on a variant of it or on a vendor's vGPU driver is used.
// They belong to its IOMMU group and are not below the function in sysfs, so they are looked up by name.
func vfioNodes(d sysfs.Device, all []sysfs.Device, scanner *sysfs.Scanner) []sysfs.Node {
	if d.IOMMUGroup == "" || (!vfio.IsDriver(d.Driver) && !d.IsOnVFIO()) {
		return nil
	}
	indexOf := func(path string) int {
		return slices.IndexFunc(all, func(other sysfs.Device) bool { return other.Address == path })
	}
	group := vfioDir + d.IOMMUGroup
	// In vfio's unsafe mode, a host without an IOMMU has made-up groups, which are named apart.
	if unsafe := vfioDir + "noiommu-" + d.IOMMUGroup; indexOf(unsafe) >= 0 {
		group = unsafe
	}
	var nodes []sysfs.Node
	for _, path := range []string{group, vfioContainer} {
		node := sysfs.Node{Subsystem: "vfio", Path: path}
		if i := indexOf(path); i >= 0 {
			for _, found := range scanner.NodesOf(all[i]) {
				node.Number = found.Number
			}
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// givesGroupOf reports whether pods get a function's IOMMU group once it is on vfio-pci.
func (r *Resource) givesGroupOf(d Device) bool {
	group := sysfs.Node{Subsystem: "vfio", Path: vfioDir + d.Found.IOMMUGroup}
	return d.Found.IOMMUGroup != "" && len(r.pickNodes(match.Found{Device: sysfs.Device{Nodes: []sysfs.Node{group}}}, r.Nodes)) > 0
}

func isVFIOGroup(node Node) bool { return node.Subsystem == "vfio" && node.Path != vfioContainer }

// isVFIO also covers the node that iommufd opens, which is below the function in sysfs.
func isVFIO(node sysfs.Node) bool { return node.Subsystem == "vfio" || node.Subsystem == "vfio-dev" }
