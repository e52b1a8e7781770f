package dra

import (
	"encoding/json"
	"io/fs"

	"tags.cncf.io/container-device-interface/pkg/parser"
	cdispec "tags.cncf.io/container-device-interface/specs-go"

	"github.com/hwrules/hwrules/internal/node/expose"
)

// A rule has one CDI spec for all of its devices, which is written again whenever they change. So a container that restarts
// gets a device's present nodes, although the kubelet does not prepare its claim again, and the driver needs no record of claims.

const cdiVendor, cdiClass = "hwrules.io", "device"

func qualified(name string) string { return parser.QualifiedName(cdiVendor, cdiClass, name) }

// cdiName names a device in the rule's spec. Each is there twice, since only one device of a container can have expose.path.
func cdiName(rule, id string, renamed bool) string {
	name := rule + "_" + expose.DRAName(id)
	if renamed {
		return name + "_path"
	}
	return name
}

func cdiDevices(rule string, resource *expose.Resource, inventory expose.Inventory) []cdispec.Device {
	files := resource.NodeFiles(inventory)
	var devices []cdispec.Device
	add := func(name string, d expose.Device, renamed string) {
		allocation := resource.AllocateRenaming(inventory, []expose.Device{d}, renamed)
		// CDI has no device without edits, which is one whose nodes have yet to get their numbers.
		if edits := editsOf(allocation, files); len(edits.DeviceNodes)+len(edits.Mounts) > 0 {
			devices = append(devices, cdispec.Device{Name: name, ContainerEdits: edits})
		}
	}
	for _, d := range inventory.Devices {
		if !d.HasFiles() {
			continue
		}
		add(cdiName(rule, d.ID, false), d, "")
		// The kubelet goes on asking for this name after an edit has taken the path out of the rule.
		add(cdiName(rule, d.ID, true), d, resource.Renamed([]expose.Device{d}))
	}
	return devices
}

// editsOf gives the nodes' numbers, although CDI could do without: containerd would read them once, and keep them until the spec changes.
func editsOf(allocation expose.Allocation, files expose.NodeFiles) (edits cdispec.ContainerEdits) {
	for _, n := range files.Expand(allocation.Nodes) {
		node := &cdispec.DeviceNode{
			HostPath: n.HostPath, Path: n.ContainerPath, Type: "c", Major: int64(n.Number.Major), Minor: int64(n.Number.Minor),
			Permissions: allocation.Permissions, FileMode: new(fs.FileMode(0o666)),
		}
		if n.Kind == expose.BlockNode {
			node.Type = "b"
		}
		edits.DeviceNodes = append(edits.DeviceNodes, node)
	}
	for _, m := range allocation.Mounts {
		edits.Mounts = append(edits.Mounts, bindMount(m.HostPath, m.ContainerPath, true))
	}
	for _, m := range allocation.HostMounts {
		edits.Mounts = append(edits.Mounts, bindMount(m.HostPath, m.Path, m.ReadOnly))
	}
	return edits
}

func bindMount(hostPath, containerPath string, readOnly bool) *cdispec.Mount {
	access := "rw"
	if readOnly {
		access = "ro"
	}
	return &cdispec.Mount{HostPath: hostPath, ContainerPath: containerPath, Type: "bind", Options: []string{"rbind", "rprivate", access}}
}

// put replaces one of the driver's specs, or removes it if there are no devices.
func (dir *specDir) put(name string, devices []cdispec.Device) error {
	if len(devices) == 0 {
		return dir.putFile(dir.pathOf(name), nil)
	}
	spec := &cdispec.Spec{Kind: cdiVendor + "/" + cdiClass, Devices: devices}
	// A runtime refuses a version that is later than its own.
	version, err := cdispec.MinimumRequiredVersion(spec)
	if err != nil {
		return err
	}
	spec.Version = version
	data, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	return dir.putFile(dir.pathOf(name), data)
}
