package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/cli/localnode"
	"github.com/hwrules/hwrules/internal/hardware/hwids"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

type scanReport struct {
	Devices []scannedDevice   `json:"devices"`
	Labels  map[string]string `json:"labels"`
}

type scannedDevice struct {
	sysfs.Device
	Name    string   `json:"name,omitempty"`
	Matches []string `json:"matches"`
}

func newScanReport(machine sysfs.Result, set *match.Set, nodeName string, names hwids.Names) scanReport {
	report := scanReport{Devices: []scannedDevice{}, Labels: localnode.MachineLabels(machine, set, nodeName)}
	for i, matches := range set.Names(machine, nodeName) {
		d := machine.Devices[i]
		d.Driver = d.ShownDriver()
		report.Devices = append(report.Devices, scannedDevice{d, names.Of(d), append([]string{}, matches...)})
	}
	return report
}

func (r scanReport) text() string {
	rows := [][]string{{"BUS", "ADDRESS", "ID", "CLASS", "DRIVER", "MATCHES", "NAME"}}
	for _, d := range r.Devices {
		name := d.Name
		if d.Serial != "" {
			name = strings.TrimSpace(name + " (serial " + d.Serial + ")")
		}
		id := strings.Trim(d.Vendor+":"+d.Product, ":")
		row := []string{string(d.Bus), d.Address, id, classes(d.Device), d.Driver, strings.Join(d.Matches, ","), name}
		for i, cell := range row {
			row[i] = cmp.Or(cell, "-")
		}
		rows = append(rows, row)
	}
	labels := [][]string{{}, {"LABELS"}}
	for _, key := range slices.Sorted(maps.Keys(r.Labels)) {
		labels = append(labels, []string{key + "=" + r.Labels[key]})
	}
	return display.Table(rows) + display.Table(labels)
}

// classes leaves out USB's 00, which only says to look at the interfaces.
func classes(d sysfs.Device) string {
	var all []string
	if d.Class != "00" || len(d.Interfaces) == 0 {
		all = append(all, d.Class)
	}
	for _, in := range d.Interfaces {
		if !slices.Contains(all, in.Class) {
			all = append(all, in.Class)
		}
	}
	return strings.Join(all, ",")
}
