package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/cli/status"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/hardware/hwids"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// deviceList is the JSON of `devices`.
type deviceList struct {
	Devices  []listedDevice `json:"devices"`
	warnings []string
}

// deviceHealth says whether a pod can use a device.
type deviceHealth string

const (
	healthOK     deviceHealth = "OK"
	healthLost   deviceHealth = "Lost"
	healthFaulty deviceHealth = "Faulty"
)

type listedDevice struct {
	Node    string    `json:"node"`
	Bus     sysfs.Bus `json:"bus"`
	Address string    `json:"address"`
	Vendor  string    `json:"vendor"`
	Product string    `json:"product"`
	Serial  string    `json:"serial"`
	Name    string    `json:"name"`
	Driver  string    `json:"driver"`
	Nodes   []string  `json:"nodes"`
	Matches []string  `json:"matches"`
	// Resources are those that offer it, or through which a pod holds it.
	Resources []string     `json:"resources"`
	Health    deviceHealth `json:"health"`
	// Fault says why it is not OK.
	Fault string `json:"fault"`
	// Warnings are troubles for which it is still offered.
	Warnings []string `json:"warnings,omitempty"`
	// Withheld says why a resource does not offer it.
	Withheld []string `json:"withheld,omitempty"`
	// Pods are namespace/name.
	Pods []string `json:"pods"`
}

func newListedDevice(node string, h protocol.Hardware) listedDevice {
	return listedDevice{
		Node: node, Bus: h.Bus, Address: string(h.Address), Vendor: string(h.Vendor), Product: string(h.Product), Serial: string(h.Serial),
		Nodes: []string{}, Matches: []string{}, Resources: []string{}, Health: healthOK, Pods: []string{},
	}
}

func newDeviceList(reports map[string]objects.Report, names hwids.Names, all bool) deviceList {
	list := deviceList{Devices: []listedDevice{}}
	unreported := map[string][]string{}
	for _, node := range slices.Sorted(maps.Keys(reports)) {
		report := reports[node]
		if report.Err != nil {
			unreported[report.Err.Error()] = append(unreported[report.Err.Error()], node)
		}
		for _, problem := range report.Problems {
			list.warnings = append(list.warnings, "node "+node+": "+string(problem))
		}
		if slices.ContainsFunc(report.Rules, func(r protocol.RuleReport) bool { return r.HoldersUnknown != "" }) {
			unreported[status.HoldersUnknown] = append(unreported[status.HoldersUnknown], node)
		}
		list.Devices = append(list.Devices, devicesOf(node, report.NodeReport, names, all)...)
	}
	for _, why := range slices.Sorted(maps.Keys(unreported)) {
		nodes := "node " + unreported[why][0]
		if others := len(unreported[why]) - 1; others > 0 {
			nodes += fmt.Sprintf(" and %d more", others)
		}
		list.warnings = append(list.warnings, nodes+": "+why)
	}
	return list
}

// devicesOf joins what the source has found with what the rules serve. A lost device has a row of its own, since another may be in its port.
func devicesOf(node string, report protocol.NodeReport, names hwids.Names, all bool) []listedDevice {
	var rows []listedDevice
	for _, d := range report.Devices {
		if !all && !d.IsNotable() {
			continue
		}
		row := newListedDevice(node, d.Hardware)
		row.Name = cmp.Or(string(d.Name), names.Of(sysfs.Device{Bus: d.Bus, Vendor: row.Vendor, Product: row.Product}))
		row.Driver, row.Matches, row.Nodes = string(d.Driver), append(row.Matches, d.Matches...), addTexts(row.Nodes, d.Nodes)
		if row.Warnings = addTexts(nil, d.Warnings); len(d.Faults) > 0 {
			row.Health, row.Fault = healthFaulty, d.DescribeFaults(node)
		}
		rows = append(rows, row)
	}
	for _, r := range report.Rules {
		for _, served := range r.Devices {
			fresh := newListedDevice(node, served.Hardware)
			i := slices.IndexFunc(rows, fresh.isSame)
			if i < 0 {
				fresh.Matches = append(fresh.Matches, r.Device)
				i, rows = len(rows), append(rows, fresh)
			}
			rows[i].add(served)
		}
	}
	slices.SortStableFunc(rows, func(a, b listedDevice) int {
		return cmp.Or(cmp.Compare(b.Bus, a.Bus), cmp.Compare(a.Address, b.Address))
	})
	return rows
}

func (d listedDevice) isSame(other listedDevice) bool {
	return d.Bus == other.Bus && d.Address == other.Address && d.Vendor == other.Vendor && d.Product == other.Product && d.Serial == other.Serial
}

func (d *listedDevice) add(served protocol.ServedDevice) {
	if served.Withheld != "" && !served.Faulty {
		d.Withheld = append(d.Withheld, fmt.Sprintf("not offered as %s: %s", served.Resource, served.Withheld))
	}
	if served.Withheld == "" || len(served.Holders) > 0 {
		d.Resources = addOnce(d.Resources, served.Resource)
	}
	if served.Lost {
		d.Health, d.Fault = healthLost, "it is unplugged, or has lost its driver"
	}
	d.Nodes = addTexts(d.Nodes, served.Nodes)
	for _, holder := range served.Holders {
		d.Pods = addOnce(d.Pods, holder.Namespace+"/"+holder.Pod)
	}
}

func addOnce(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func addTexts(list []string, texts []protocol.Text) []string {
	for _, text := range texts {
		list = addOnce(list, string(text))
	}
	return list
}

func (l deviceList) text(wide bool) string {
	rows := [][]string{{"NODE", "ADDRESS", "ID", "SERIAL", "NAME", "DEVICE", "RESOURCE", "HEALTH", "POD", "DRIVER", "NODES"}}
	var notes [][]string
	for _, d := range l.Devices {
		row := []string{
			d.Node, d.Address, strings.Trim(d.Vendor+":"+d.Product, ":"), d.Serial, d.Name, strings.Join(d.Matches, ","), strings.Join(d.Resources, ","),
			string(d.Health), strings.Join(d.Pods, ","), d.Driver, strings.Join(d.Nodes, ","),
		}
		for i, cell := range row {
			row[i] = display.OrDash(cell)
		}
		rows = append(rows, row)
		if d.Health == healthFaulty {
			notes = append(notes, []string{d.Node + " " + d.Fault})
		}
		for _, warning := range d.Warnings {
			notes = append(notes, []string{d.Node + " " + d.Address + ": " + warning})
		}
		for _, why := range d.Withheld {
			if len(d.Resources) == 0 {
				notes = append(notes, []string{d.Node + " " + d.Address + " is " + why})
			}
		}
	}
	if !wide {
		const wideColumns = 2
		for i, row := range rows {
			rows[i] = row[:len(row)-wideColumns]
		}
	}
	if len(notes) > 0 {
		return display.Table(rows) + "\n" + display.Table(notes)
	}
	return display.Table(rows)
}
