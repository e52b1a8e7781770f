package expose

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

var notInVariableName = regexp.MustCompile(`[^A-Z0-9]`)

// Environment returns the variables of a container that has these devices. Each lists them in one order, with commas between.
func (r *Resource) Environment(devices []Device) map[string]string {
	resource := strings.ToUpper(r.Resource)
	// KubeVirt's names keep dashes.
	own, forKubeVirt := notInVariableName.ReplaceAllString(resource, "_"), strings.NewReplacer("/", "_", ".", "_").Replace(resource)
	lists, seen, renamed := map[string][]string{}, map[string]bool{}, r.Renamed(devices)
	add := func(name, value string) { lists[name] = append(lists[name], value) }
	for _, d := range devices {
		if seen[d.ID] {
			continue
		}
		seen[d.ID] = true
		add(own+"_SERIAL", protocol.Text(d.Serial).Encoded())
		add(own+"_ADDRESS", protocol.Text(d.Address).Encoded())
		var paths []string
		for _, node := range d.Nodes {
			nodePath := node.Path
			if d.ID == renamed {
				nodePath = r.containerPath(d, node)
			}
			paths = append(paths, protocol.Text(nodePath).Encoded())
			switch {
			case isVFIOGroup(node) && d.Bus == sysfs.PCI:
				add("PCI_RESOURCE_"+forKubeVirt, d.Address)
			case isRawUSB(node):
				add("USB_RESOURCE_"+forKubeVirt, fmt.Sprintf("%d:%d", node.Minor/minorsPerBus+1, node.Minor%minorsPerBus+1))
			// ALSA's default is card 0, which the container may not have.
			case node.SoundCard != "" && nodePath == node.Path:
				lists["ALSA_CARD"] = []string{node.SoundCard}
			}
		}
		add(own+"_NODES", strings.Join(paths, " "))
	}
	variables := map[string]string{}
	for name, values := range lists {
		variables[name] = strings.Join(values, ",")
	}
	return variables
}
