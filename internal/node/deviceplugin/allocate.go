package deviceplugin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/hwrules/hwrules/internal/node/expose"
)

// unitsOf lists each device's shares for the kubelet, by id.
func unitsOf(resource *expose.Resource, inventory expose.Inventory) []*api.Device {
	var units []*api.Device
	for _, d := range inventory.Devices {
		for share, offered := range resource.Offered(d) {
			unit := &api.Device{ID: expose.UnitName(d.ID, share), Health: api.Healthy}
			if !offered {
				unit.Health = api.Unhealthy
			}
			if d.Found.NUMANode != nil {
				unit.Topology = &api.TopologyInfo{Nodes: []*api.NUMANode{{ID: int64(*d.Found.NUMANode)}}}
			}
			units = append(units, unit)
		}
	}
	slices.SortFunc(units, func(a, b *api.Device) int { return strings.Compare(a.ID, b.ID) })
	return units
}

func deviceOf(unit string) string {
	id, _ := expose.SplitUnitName(unit)
	return id
}

// allocate says what a container that was given these units gets.
func allocate(resource *expose.Resource, inventory expose.Inventory, units []string) (*api.ContainerAllocateResponse, error) {
	shares := map[string][]int{}
	for _, unit := range units {
		id, share := expose.SplitUnitName(unit)
		shares[id] = append(shares[id], share)
	}
	var devices []expose.Device
	for _, id := range slices.Sorted(maps.Keys(shares)) {
		d := inventory.Device(id)
		if err := resource.Admit(d, shares[id]); err != nil {
			return nil, fmt.Errorf("%s of %s cannot be used: %w", expose.UnitName(id, shares[id][0]), resource.Resource, err)
		}
		devices = append(devices, d)
	}

	response := &api.ContainerAllocateResponse{Envs: resource.Environment(devices)}
	allocation := resource.Allocate(inventory, devices)
	for _, m := range allocation.Nodes {
		response.Devices = append(response.Devices, &api.DeviceSpec{HostPath: m.HostPath, ContainerPath: m.ContainerPath, Permissions: allocation.Permissions})
	}
	for _, m := range allocation.Mounts {
		response.Mounts = append(response.Mounts, &api.Mount{HostPath: m.HostPath, ContainerPath: m.ContainerPath, ReadOnly: true})
	}
	for _, m := range allocation.HostMounts {
		response.Mounts = append(response.Mounts, &api.Mount{HostPath: m.HostPath, ContainerPath: m.Path, ReadOnly: m.ReadOnly})
	}
	return response, nil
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
