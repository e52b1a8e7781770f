package plan

import (
	"fmt"

	"github.com/hwrules/hwrules/internal/cli/connection"
	"github.com/hwrules/hwrules/internal/cli/localnode"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/hardware/hwids"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// MachineReport is the report that a machine would give as a node, before any pod holds a device.
func MachineReport(root, name string, documents *ruleset.Set) (protocol.NodeReport, error) {
	node, err := localnode.New(root, name, documents)
	if err != nil {
		return protocol.NodeReport{}, err
	}
	set, err := match.NewSet(documents.AllDevices())
	if err != nil {
		return protocol.NodeReport{}, err
	}
	report, machine := protocol.NodeReport{Node: name}, sysfs.Scan(localnode.SysfsMount(root), set.DevPaths()...)
	for i, matches := range set.Names(machine, name) {
		report.Devices = append(report.Devices, protocol.Present(machine.Devices[i], hwids.Names{}.Of(machine.Devices[i]), matches))
	}

	forecast, err := (&planInput{planner: newPlanner(documents, connection.DefaultNamespace)}).forecast(node)
	if err != nil {
		return report, err
	}
	for _, outcome := range forecast.Outcomes {
		if outcome.Revision == nil || outcome.Revision.Expose == nil {
			continue
		}
		resource, inventory, err := inventoryOf(render.ExposeSpec(outcome.Revision, documents.Devices), localnode.SysfsMount(root), name)
		if err != nil {
			return report, fmt.Errorf("rule %s: %w", outcome.Rule, err)
		}
		report.Rules = append(report.Rules, protocol.RuleReport{Rule: outcome.Rule, Devices: resource.Report(inventory, false)})
	}
	return report, nil
}
