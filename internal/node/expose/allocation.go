package expose

import (
	"crypto/sha256"
	"fmt"
	"maps"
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
	// HostMounts are those of expose.mounts.
	HostMounts []protocol.Mount
	// Permissions are for all Nodes, as the device cgroup spells them.
	Permissions string
}

// Allocate returns what a container gets for these devices.
func (r *Resource) Allocate(v Inventory, devices []Device) Allocation {
	g := r.AllocateRenaming(v, devices, r.Renamed(devices))
	if len(devices) == 1 {
		g.Mounts = append(g.Mounts, r.classMounts(devices[0])...)
	}
	return g
}

// Renamed returns the id of the one device among these that gets the names of expose.path and expose.rename, or "" if there are none.
func (r *Resource) Renamed(devices []Device) string {
	if (r.Path == "" && len(r.Rename) == 0) || len(devices) == 0 {
		return ""
	}
	// If one has such a name on the host too, it must be that one, or the two would collide.
	names := append(slices.Collect(maps.Values(r.Rename)), r.Path)
	return devices[max(0, slices.IndexFunc(devices, func(d Device) bool { return slices.ContainsFunc(names, d.has) }))].ID
}

// AllocateRenaming is Allocate for a caller that has chosen which device gets the path, if any.
func (r *Resource) AllocateRenaming(v Inventory, devices []Device, renamed string) Allocation {
	g := Allocation{HostMounts: r.Mounts, Permissions: "rw"}
	if r.ReadOnly {
		g.Permissions = "r"
	}
	for _, d := range devices {
		r.addDevice(&g, d, d.ID == renamed)
	}
	if len(r.Also) > 0 {
		r.addDevice(&g, v.also, len(r.Rename) > 0)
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
	switch {
	case !rename:
		g.Nodes = append(g.Nodes, intoDev(r.dirOf(d, allNodes)))
	case r.givesPathTo(d):
		g.Nodes = append(g.Nodes, Mapping{r.dirOf(d, mainFile), r.Path}, intoDev(r.dirOf(d, otherNodes)))
	default:
		g.Nodes = append(g.Nodes, intoDev(r.dirOf(d, renamedNodes)))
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
	case !rename || !r.givesPathTo(d):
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

func (r *Resource) givesPathTo(d Device) bool { return r.Path != "" && d.ID != alsoID }

func (r *Resource) follows(d Device) bool { return r.Follow && len(d.Followed) > 0 }

// intoDev puts a directory's nodes into the container's /dev. The kubelet keeps only one mapping for each container path,
// and compares them as text, so each directory gets its own way of spelling /dev.
func intoDev(dir string) Mapping {
	return Mapping{dir, fmt.Sprintf("/dev/hwrules-%.4x/..", sha256.Sum256([]byte(dir)))}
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
