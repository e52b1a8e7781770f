package expose

import (
	"fmt"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/health"
)

// MadeUpUnits counts what a node's resources would offer, by their names, if it had these devices.
// Made-up devices have no sysfs, so each is taken to have whichever nodes a rule asks for.
func MadeUpUnits(resources []*Resource, all []sysfs.Device, nodeName string, findings health.Findings) map[string]int {
	var anyNodes []*Resource
	for _, r := range resources {
		copied := *r
		copied.Nodes, copied.Path, copied.Rename = nil, "", nil
		anyNodes = append(anyNodes, &copied)
	}
	units := map[string]int{}
	for _, r := range anyNodes {
		machine := Machine{Devices: r.madeUpDevices(all, nodeName), All: all, Health: findings}
		for _, taker := range r.takersAmong(anyNodes) {
			for _, found := range taker.madeUpDevices(all, nodeName) {
				machine.taken = append(machine.taken, takenDevice{taker.Rule(), found, taker.pickNodes(found, nil)})
			}
		}
		for _, d := range r.Inventory(machine, Memory{}).Devices {
			units[r.Resource] += count(r.Offered(d), func(offered bool) bool { return offered })
		}
	}
	return units
}

// madeUpDevices gives a node to each USB interface, and to each other device.
func (r *Resource) madeUpDevices(all []sysfs.Device, nodeName string) []match.Found {
	var excepted []match.Found
	for _, matcher := range r.except {
		excepted = append(excepted, matcher.Find(all, nodeName)...)
	}
	devices := without(r.device.Find(all, nodeName), excepted)
	for i, d := range devices {
		path := fmt.Sprintf("/dev/%s/%s", d.Bus, d.Address)
		for _, in := range d.Interfaces {
			devices[i].Nodes = append(devices[i].Nodes, sysfs.Node{Path: fmt.Sprint(path, ":", in.Number), Interface: &in.Number})
		}
		if len(d.Interfaces) == 0 {
			devices[i].Nodes = []sysfs.Node{{Path: path}}
		}
	}
	return devices
}
