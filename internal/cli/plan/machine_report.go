package plan

import (
	"github.com/hwrules/hwrules/internal/cli/connection"
	"github.com/hwrules/hwrules/internal/cli/localnode"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/health"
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
	uses := (&sysfs.Scanner{Root: localnode.SysfsMount(root)}).HostUses()
	matches := set.Names(machine, name)
	findings := health.CheckOnce(health.Subjects(machine.Devices, matches, documents.Devices))
	for i, d := range machine.Devices {
		report.Devices = append(report.Devices, protocol.Present(d, uses, matches[i]))
		report.Devices[i].Health = findings[health.PlaceOf(d)]
	}

	input := &planInput{planner: newPlanner(documents, connection.DefaultNamespace), devices: documents.Devices, sysfs: localnode.SysfsMount(root)}
	forecast, err := input.forecast(node)
	if err != nil {
		return report, err
	}
	resources, err := input.resources(name, forecast)
	for _, r := range resources {
		report.Rules = append(report.Rules, protocol.RuleReport{Rule: r.Rule, Devices: r.resource.Report(r.inventory, false)})
	}
	return report, err
}
