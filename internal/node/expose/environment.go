package expose

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

var notInVariableName = regexp.MustCompile(`[^A-Z0-9]`)

// Environment returns the variables of a container that has these devices. Each lists them in one order, with commas between.
func (r *Resource) Environment(devices []Device) map[string]string {
	var ids, serials, addresses, nodes, onVFIO []string
	renamed := r.Renamed(devices)
	for _, d := range devices {
		if slices.Contains(ids, d.ID) {
			continue
		}
		ids = append(ids, d.ID)
		serials, addresses = append(serials, protocol.Text(d.Serial).Encoded()), append(addresses, protocol.Text(d.Address).Encoded())
		var paths []string
		for _, node := range d.Nodes {
			if d.ID == renamed {
				node.Path = r.containerPath(d, node)
			}
			paths = append(paths, protocol.Text(node.Path).Encoded())
		}
		nodes = append(nodes, strings.Join(paths, " "))
		if slices.ContainsFunc(d.Nodes, isVFIOGroup) {
			onVFIO = append(onVFIO, d.Address)
		}
	}
	resource := strings.ToUpper(r.Resource)
	prefix := notInVariableName.ReplaceAllString(resource, "_")
	variables := map[string]string{
		prefix + "_SERIAL": strings.Join(serials, ","), prefix + "_ADDRESS": strings.Join(addresses, ","), prefix + "_NODES": strings.Join(nodes, ","),
	}
	if len(onVFIO) > 0 {
		// This is the name that KubeVirt reads. It keeps dashes.
		variables["PCI_RESOURCE_"+strings.NewReplacer("/", "_", ".", "_").Replace(resource)] = strings.Join(onVFIO, ",")
	}
	return variables
}
