package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/cli/localnode"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/expose"
	"github.com/hwrules/hwrules/internal/node/health"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout"
)

// resourceReport says what a rule offers to pods on a node.
type resourceReport struct {
	Name string `json:"name"`
	Rule string `json:"rule"`
	// DeviceClass is set for a rule with via: DRA.
	DeviceClass string `json:"deviceClass,omitempty"`
	// Devices is empty unless the node is this machine, since nothing else shows a node's sysfs.
	Devices []deviceReport `json:"devices"`

	resource  *expose.Resource
	inventory expose.Inventory
}

// deviceReport says what a container gets if it is given this device.
type deviceReport struct {
	Address string           `json:"address"`
	Nodes   []expose.Preview `json:"nodes"`
	// Error says why the rule, as it is written, cannot serve the device.
	Error string `json:"error,omitempty"`
	// Withheld says why no pod would be given it, although it could be served.
	Withheld string `json:"withheld,omitempty"`
}

// resources returns what the node's rules will offer to pods. It asks the device plugin's own code, so the two agree.
func (input *planInput) resources(node string, forecast rollout.Forecast) ([]resourceReport, error) {
	reports := []resourceReport{}
	var all []*expose.Resource
	for _, outcome := range forecast.Outcomes {
		if outcome.Revision == nil || outcome.Revision.Expose == nil {
			continue
		}
		spec := render.ExposeSpec(outcome.Revision, input.devices)
		report := resourceReport{Name: spec.Expose.Resource, Rule: outcome.Rule, Devices: []deviceReport{}}
		if outcome.Revision.ViaDRA() {
			report.DeviceClass = protocol.DRADriver(outcome.Rule)
		}
		if input.sysfs != "" {
			resource, err := expose.New(spec)
			if err != nil {
				return nil, fmt.Errorf("rule %s: %w", outcome.Rule, err)
			}
			report.resource, all = resource, append(all, resource)
		}
		reports = append(reports, report)
	}
	var findings health.Findings
	if len(all) > 0 {
		var err error
		if findings, err = localnode.Health(input.sysfs, node, input.planner.Set()); err != nil {
			return nil, err
		}
	}
	// Each finds what its pod would on a machine that is new to it.
	for i, resource := range all {
		machine, err := resource.Scan(&sysfs.Scanner{Root: input.sysfs}, node, all...)
		if err != nil {
			return nil, fmt.Errorf("rule %s: %w", resource.Rule(), err)
		}
		machine.Health = findings
		reports[i].inventory = resource.Inventory(machine, expose.Memory{})
		reports[i].Devices = previewDevices(resource, reports[i].inventory)
	}
	slices.SortStableFunc(reports, func(a, b resourceReport) int { return strings.Compare(a.Name, b.Name) })
	return reports, nil
}

func previewDevices(resource *expose.Resource, inventory expose.Inventory) []deviceReport {
	reports := []deviceReport{}
	for _, d := range inventory.Devices {
		report := deviceReport{Address: d.Address, Nodes: resource.Preview(inventory, d), Withheld: d.Withheld}
		if d.Err != nil {
			report.Error = d.Err.Error()
		}
		reports = append(reports, report)
	}
	return reports
}

// text lists a container's nodes, with the host's name for those that are renamed.
func (d deviceReport) text() string {
	switch {
	case d.Error != "" || d.Withheld != "":
		return "nothing: " + cmp.Or(d.Error, d.Withheld)
	case len(d.Nodes) == 0:
		return "nothing until a driver makes its nodes"
	}
	var nodes []string
	for _, node := range d.Nodes {
		var notes []string
		if node.ContainerPath != node.HostPath {
			notes = append(notes, "the host's "+node.HostPath)
		}
		if node.Follow {
			notes = append(notes, "followed")
		}
		if len(notes) == 0 {
			nodes = append(nodes, node.ContainerPath)
		} else {
			nodes = append(nodes, fmt.Sprintf("%s (%s)", node.ContainerPath, strings.Join(notes, ", ")))
		}
	}
	return strings.Join(nodes, ", ")
}

// resourceRows is a table of each device that a pod could be given.
func resourceRows(resources []resourceReport) [][]string {
	rows := [][]string{{"RESOURCE", "RULE", "DEVICE", "A POD GETS"}}
	for _, resource := range resources {
		for _, d := range resource.Devices {
			rows = append(rows, []string{cmp.Or(resource.DeviceClass, resource.Name), resource.Rule, d.Address, d.text()})
		}
	}
	return rows
}

// unservedDevices is an error if a rule cannot serve one of its devices.
func unservedDevices(nodes []nodePlan) error {
	var errs []error
	for _, node := range nodes {
		for _, resource := range node.Resources {
			for _, d := range resource.Devices {
				if d.Error != "" {
					errs = append(errs, fmt.Errorf("rule %s cannot serve %s: %s", resource.Rule, d.Address, d.Error))
				}
			}
		}
	}
	return errors.Join(errs...)
}
