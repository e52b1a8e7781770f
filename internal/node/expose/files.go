package expose

import (
	"path"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

// NodeFile is a device node of a Layout, with its paths on the host and, once granted, in a container.
type NodeFile struct {
	Mapping
	File
}

// NodeFiles holds every device node of a Layout, sorted by its path on the host.
type NodeFiles []NodeFile

// NodeFiles lists the nodes of the inventory's Layout.
func (r *Resource) NodeFiles(v Inventory) NodeFiles {
	var files NodeFiles
	for name, file := range r.Layout(v).Files {
		if file.Kind == CharNode || file.Kind == BlockNode || file.Kind == Placeholder {
			files = append(files, NodeFile{Mapping{HostPath: path.Join(protocol.DevDir, r.Resource, name)}, file})
		}
	}
	slices.SortFunc(files, func(a, b NodeFile) int { return strings.Compare(a.HostPath, b.HostPath) })
	return files
}

// Expand replaces each directory among an allocation's nodes with the nodes in it, as a runtime does for a device plugin. CDI takes only single nodes.
func (files NodeFiles) Expand(mappings []Mapping) []NodeFile {
	var nodes []NodeFile
	for _, m := range mappings {
		if i, isNode := files.search(m.HostPath); isNode {
			nodes = append(nodes, NodeFile{Mapping{m.HostPath, path.Clean(m.ContainerPath)}, files[i].File})
			continue
		}
		first, _ := files.search(m.HostPath + "/")
		for _, file := range files[first:] {
			name, inside := strings.CutPrefix(file.HostPath, m.HostPath+"/")
			if !inside {
				break
			}
			nodes = append(nodes, NodeFile{Mapping{file.HostPath, path.Join(m.ContainerPath, name)}, file.File})
		}
	}
	return nodes
}

func (files NodeFiles) search(hostPath string) (index int, found bool) {
	return slices.BinarySearchFunc(files, hostPath, func(file NodeFile, target string) int { return strings.Compare(file.HostPath, target) })
}
