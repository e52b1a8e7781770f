package expose

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Mapping ties a path of the host to one of a container.
type Mapping struct {
	HostPath, ContainerPath string
}

// Allocation tells the container runtime how to give devices to a container.
type Allocation struct {
	// Nodes are nodes, or directories of nodes, which the runtime copies and allows each time the container starts.
	Nodes []Mapping
	// Mounts are read-only, and show changes while the container runs.
	Mounts []Mapping
}

// Allocate returns what a container gets for these devices.
func (r *Resource) Allocate(v Inventory, devices []Device) Allocation {
	g := r.AllocateRenaming(v, devices, r.Renamed(devices))
	if len(devices) == 1 {
		g.Mounts = append(g.Mounts, r.classMounts(devices[0])...)
	}
	return g
}

// Renamed returns the id of the one device among these that gets expose.path, or "" if there is no path.
func (r *Resource) Renamed(devices []Device) string {
	if r.Path == "" || len(devices) == 0 {
		return ""
	}
	// If one has that name on the host too, it must be that one, or the two would collide.
	return devices[max(0, slices.IndexFunc(devices, func(d Device) bool { return d.has(r.Path) }))].ID
}

// AllocateRenaming is Allocate for a caller that has chosen which device gets the path, if any.
func (r *Resource) AllocateRenaming(v Inventory, devices []Device, renamed string) Allocation {
	var g Allocation
	for _, d := range devices {
		r.addDevice(&g, d, d.ID == renamed)
	}
	if len(r.Also) > 0 {
		r.addDevice(&g, v.also, false)
	}
	return g
}

func (r *Resource) addDevice(g *Allocation, d Device, rename bool) {
	if d.givesRawUSB() {
		g.mountOnce(usbListingMount)
	}
	if r.follows(d) {
		r.addFollowed(g, d, rename)
		return
	}
	if rename {
		g.Nodes = append(g.Nodes, Mapping{r.dirOf(d, mainFile), r.Path}, intoDev(r.dirOf(d, otherNodes)))
	} else {
		g.Nodes = append(g.Nodes, intoDev(r.dirOf(d, allNodes)))
	}
	// If the container follows another resource, its /dev/bus/usb holds links. This is where they lead.
	if slices.ContainsFunc(d.Nodes, isRawUSB) {
		g.Mounts = append(g.Mounts, Mapping{r.dirOf(d, usbNode), r.containerDirOf(d)})
	}
}

func (r *Resource) addFollowed(g *Allocation, d Device, rename bool) {
	g.Mounts = append(g.Mounts, Mapping{r.dirOf(d, allNodes), r.containerDirOf(d)})
	g.Nodes = append(g.Nodes, Mapping{r.dirOf(d, allowedNumbers), r.containerDirOf(d, coverDir)}, intoDev(r.dirOf(d, unmountedNodes)))
	if d.givesRawUSB() {
		g.mountOnce(Mapping{path.Join(protocol.DevDir, USBLinksDir), usbDir})
	}
	switch {
	case !rename:
	case CanFollowPath(r.Path):
		g.Mounts = append(g.Mounts, Mapping{r.dirOf(d, pathDir), path.Dir(r.Path)})
	default:
		g.Nodes = append(g.Nodes, Mapping{r.dirOf(d, mainFile), r.Path})
	}
}

func (g *Allocation) mountOnce(mount Mapping) {
	if !slices.Contains(g.Mounts, mount) {
		g.Mounts = append(g.Mounts, mount)
	}
}

func (r *Resource) follows(d Device) bool { return r.Follow && len(d.Followed) > 0 }

// intoDev puts a directory's nodes into the container's /dev. The kubelet keeps only one mapping for each container path,
// and compares them as text, so each directory gets its own way of spelling /dev.
func intoDev(dir string) Mapping {
	return Mapping{dir, fmt.Sprintf("/dev/hwrules-%.4x/..", sha256.Sum256([]byte(dir)))}
}

// containerPath is the name of a node in a container that has this device alone.
func (r *Resource) containerPath(d Device, node Node) string {
	if node.Path == d.Main && r.Path != "" {
		return path.Clean(r.Path)
	}
	return node.Path
}

// Preview is a node as a container would find it.
type Preview struct {
	// HostPath is the kernel's name for the node.
	HostPath      string `json:"hostPath"`
	ContainerPath string `json:"containerPath"`
	// Follow says that ContainerPath, or the USB node that takes its place, stays usable when the device comes back.
	Follow bool `json:"follow,omitempty"`
}

// Preview returns the nodes of a container that has this device alone.
func (r *Resource) Preview(v Inventory, d Device) []Preview {
	previews := []Preview{}
	if !d.Usable() {
		return previews
	}
	for _, owner := range []Device{d, v.also} {
		for _, node := range owner.Nodes {
			p := Preview{HostPath: node.Path, ContainerPath: r.containerPath(owner, node)}
			if owner.ID != d.ID && d.has(node.Path) {
				continue
			}
			if node.Path == owner.Main && r.Path != "" {
				p.Follow = node.Followed && CanFollowPath(r.Path)
			} else {
				p.Follow = node.Followed && isRawUSB(node)
			}
			previews = append(previews, p)
		}
	}
	return previews
}
