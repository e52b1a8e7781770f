package expose

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

// auxiliarySubsystems are those of nodes that come along with a device, and are not what it is there for.
var auxiliarySubsystems = []string{"usb", "gpio", "i2c-dev", "graphics", "drm_dp_aux_dev", "usbmisc", "media", "hwmon", "vfio-dev"}

// mainNode returns the node that expose.path renames, which is the one that a person means by the device.
func (r *Resource) mainNode(nodes []Node) (Node, error) {
	candidates := slices.Clone(nodes)
	// prefer narrows the candidates, unless that would leave none.
	prefer := func(test func(Node) bool) {
		if slices.ContainsFunc(candidates, test) {
			candidates = slices.DeleteFunc(candidates, func(n Node) bool { return !test(n) })
		}
	}
	// With path: /dev/dri/card0, the user has said that a card is meant.
	prefer(func(n Node) bool { return n.Path == r.Path })
	prefer(func(n Node) bool { return withoutNumber(n.Path) == withoutNumber(r.Path) })
	prefer(func(n Node) bool {
		return !slices.Contains(auxiliarySubsystems, n.Subsystem) && !isCommon(n.Node)
	})
	firstListed := selectorIndex(r.Nodes, candidates[0].Node)
	prefer(func(n Node) bool { return selectorIndex(r.Nodes, n.Node) == firstListed })
	prefer(func(n Node) bool { return n.Subsystem == "tty" || n.Subsystem == "accel" })
	prefer(func(n Node) bool { return withoutNumber(n.Path) == "/dev/dri/renderD" })
	prefer(func(n Node) bool { return n.Subsystem == "video4linux" || n.IsBlock() })
	prefer(func(n Node) bool { return n.Subsystem == "hidraw" })

	// A camera's first node gives the picture and the next its metadata, and a disk comes before its partitions.
	if first := candidates[0]; first.Subsystem == "video4linux" || first.IsBlock() {
		return slices.MinFunc(candidates, func(a, b Node) int { return int(a.Minor) - int(b.Minor) }), nil
	}
	if len(candidates) == 1 {
		return candidates[0], nil
	}
	var paths []string
	for _, n := range candidates {
		paths = append(paths, n.Path)
	}
	return Node{}, fmt.Errorf("path %s could mean %s; choose one with usb.interface in the Device, or with nodes in the Rule",
		r.Path, strings.Join(paths, " or "))
}

func (r *Resource) hasUnclearPath(d match.Found) bool {
	nodes := r.pickNodes(d, r.Nodes)
	if r.Path == "" || len(nodes) == 0 {
		return false
	}
	_, err := r.mainNode(nodes)
	return err != nil
}

func withoutNumber(nodePath string) string { return strings.TrimRight(nodePath, "0123456789") }

// containerPath is the name of a node in a container that has this device alone.
func (r *Resource) containerPath(d Device, node Node) string {
	if node.Path == d.Main && r.Path != "" {
		return path.Clean(r.Path)
	}
	return r.renamedPath(node)
}

// renamedPath applies expose.rename. A node's own path outranks any glob.
func (r *Resource) renamedPath(node Node) string {
	for _, glob := range append([]string{node.Path}, slices.Sorted(maps.Keys(r.Rename))...) {
		switch to := r.Rename[glob]; {
		case to == "" || !sysfs.FitsGlob(glob, node.Path):
		case strings.HasSuffix(to, "/"):
			return to + path.Base(node.Path)
		default:
			return to
		}
	}
	return node.Path
}

// checkRenames refuses to give two nodes one name, since a container would get either.
func (r *Resource) checkRenames(d Device) error {
	if len(r.Rename) == 0 {
		return nil
	}
	named := map[string]string{}
	for _, node := range d.Nodes {
		to := r.containerPath(d, node)
		if other := named[to]; other != "" && other != node.Path {
			return fmt.Errorf("%s and %s would both be %s; narrow rename, or leave one out with nodes", other, node.Path, to)
		}
		named[to] = node.Path
	}
	return nil
}
