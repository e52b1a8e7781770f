package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/hwrules/hwrules/internal/host"
)

// units lists each device's shares for the kubelet.
func (v inventory) units(shares int) []*api.Device {
	var units []*api.Device
	for _, id := range v.ids() {
		for share := range shares {
			unit := &api.Device{ID: fmt.Sprintf("%s-%d", id, share), Health: api.Healthy}
			if len(v[id].nodes) == 0 {
				unit.Health = api.Unhealthy
			}
			if node := v[id].NUMANode; node != nil {
				unit.Topology = &api.TopologyInfo{Nodes: []*api.NUMANode{{ID: int64(*node)}}}
			}
			units = append(units, unit)
		}
	}
	return units
}

func deviceOf(unit string) string {
	return unit[:max(0, strings.LastIndex(unit, "-"))]
}

// allocate says what a container that was given these units gets.
func (v inventory) allocate(units []string, expose host.Expose) (*api.ContainerAllocateResponse, error) {
	response := &api.ContainerAllocateResponse{}
	var paths, addresses []string
	for _, unit := range slices.Sorted(slices.Values(units)) {
		d := v[deviceOf(unit)]
		if len(d.nodes) == 0 {
			return nil, fmt.Errorf("%s of %s is unplugged, or has no driver", unit, expose.Resource)
		}
		for _, path := range d.nodes {
			if !slices.Contains(paths, path) {
				paths = append(paths, path)
				response.Devices = append(response.Devices, &api.DeviceSpec{HostPath: path, ContainerPath: path, Permissions: "rw"})
			}
		}
		if d.vfio && !slices.Contains(addresses, d.Address) {
			addresses = append(addresses, d.Address)
		}
	}
	if expose.Path != "" && len(response.Devices) > 0 {
		response.Devices[0].ContainerPath = expose.Path
	}
	if len(addresses) > 0 {
		response.Envs = map[string]string{kubeVirtVariable(expose.Resource): strings.Join(addresses, ",")}
	}
	return response, nil
}

// kubeVirtVariable is where virt-launcher looks for a resource's addresses. It keeps dashes.
func kubeVirtVariable(resource string) string {
	return "PCI_RESOURCE_" + strings.NewReplacer("/", "_", ".", "_").Replace(strings.ToUpper(resource))
}

// prefer gives a container different devices where it can, the least used first.
func prefer(available, required []string, size int) []string {
	chosen := slices.Clone(required)
	left := slices.DeleteFunc(slices.Sorted(slices.Values(available)), func(unit string) bool { return slices.Contains(required, unit) })
	taken, free := map[string]int{}, map[string]int{}
	for _, unit := range chosen {
		taken[deviceOf(unit)]++
	}
	for _, unit := range left {
		free[deviceOf(unit)]++
	}
	for len(chosen) < size && len(left) > 0 {
		best := slices.MinFunc(left, func(a, b string) int {
			a, b = deviceOf(a), deviceOf(b)
			return cmp.Or(cmp.Compare(taken[a], taken[b]), cmp.Compare(free[b], free[a]))
		})
		chosen, left = append(chosen, best), slices.DeleteFunc(left, func(unit string) bool { return unit == best })
		taken[deviceOf(best)]++
	}
	return chosen
}
