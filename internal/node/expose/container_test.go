package expose

import (
	"fmt"
	"maps"
	"path"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// container does with an allocation what the kubelet, containerd and runc do. The node lab tests the same against the real ones.
type container struct {
	*machine
	allocation Allocation
	// copied and allowed are fixed at each start.
	copied  map[string]File
	allowed map[sysfs.Number]bool
}

// admit starts a container that was given these devices.
func (m *machine) admit(ids ...string) *container {
	m.t.Helper()
	var devices []Device
	for _, id := range ids {
		devices = append(devices, m.inventory.Device(id))
	}
	c := &container{machine: m, allocation: m.resource.Allocate(m.inventory, devices)}
	must(m.t, c.start())
	return c
}

func (c *container) start() error {
	c.copied, c.allowed = map[string]File{}, map[sysfs.Number]bool{}
	mounted, mapped := c.mounted(), map[string]bool{}
	for _, mapping := range c.allocation.Nodes {
		if mapped[mapping.ContainerPath] {
			return fmt.Errorf("the kubelet would drop the second mapping to %s", mapping.ContainerPath)
		}
		mapped[mapping.ContainerPath] = true
		files := c.filesOf(mapping)
		if len(files) == 0 {
			return fmt.Errorf("%s does not exist", mapping.HostPath)
		}
		for name, file := range files {
			if file.Kind == Directory || file.Kind == EmptyFile {
				continue
			}
			c.allowed[file.Number] = true
			if _, taken := mounted[name]; taken {
				continue
			}
			if _, readOnly := mounted[path.Dir(name)]; readOnly {
				return fmt.Errorf("%s cannot be made in a read-only mount", name)
			}
			if other, taken := c.copied[name]; taken && other != file {
				return fmt.Errorf("two nodes are named %s", name)
			}
			c.copied[name] = file
		}
	}
	return nil
}

// filesOf returns what the host now has at a mapping, by the container's names.
func (c *container) filesOf(mapping Mapping) map[string]File {
	files := map[string]File{}
	for name, file := range c.resource.Layout(c.inventory).Files {
		if below, ok := strings.CutPrefix(path.Join(protocol.DevDir, c.resource.Resource, name)+"/", mapping.HostPath+"/"); ok {
			files[path.Join(mapping.ContainerPath, below)] = file
		}
	}
	return files
}

func (c *container) mounted() map[string]File {
	files := map[string]File{}
	for _, mount := range c.allocation.Mounts {
		maps.Copy(files, c.filesOf(mount))
	}
	return files
}

// opens returns the number behind each name that the container's user can open. It leaves out /dev/exposed, where links lead.
func (c *container) opens() map[string]string {
	files := c.mounted()
	maps.Copy(files, c.copied)
	for _, mount := range c.allocation.Mounts {
		if mount.HostPath == path.Join(protocol.DevDir, USBLinksDir) {
			for name, target := range c.resource.Layout(c.inventory).USBLinks {
				files[path.Join(mount.ContainerPath, name)] = files[target]
			}
		}
	}
	opened := map[string]string{}
	for name, file := range files {
		if (file.Kind == CharNode || file.Kind == BlockNode) && c.allowed[file.Number] && !strings.HasPrefix(name, containerDir+"/") {
			opened[name] = fmt.Sprintf("%d:%d", file.Number.Major, file.Number.Minor)
		}
	}
	return opened
}
