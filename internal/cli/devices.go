package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/hardware/hwids"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/recovery"
)

const formatWide = "wide"

func newDevices() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "devices [NODE]",
		Short: "List what is plugged in where, and which pod has it",
		Long: `List the cluster's USB devices and those that a Device matches, with the resource that offers each and the pods that hold it.
A device is Lost while it is gone and a pod still holds it.

With --sysfs it lists one machine in place of a cluster, with the resources of the shipped Rules, or of those in -f.`,
		Example: `  hwrules devices
  hwrules devices garage --watch
  hwrules devices --all -o wide
  hwrules devices --sysfs /sys`,
		Args: cobra.MaximumNArgs(1),
	}
	flags := &planFlags{files: addRecursiveFileFlag(cmd), cluster: addClusterFlags(cmd)}
	cmd.Flags().StringVar(&flags.sysfs, "sysfs", "", "list the machine with the devices in this `directory`, or in a file from scan --record")
	output := addOutputFlag(cmd, formatWide)
	all := cmd.Flags().Bool("all", false, "also list hubs, and the other buses' devices that nothing matches")
	watch := cmd.Flags().BoolP("watch", "w", false, "keep showing the list as it changes")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.files.given() && flags.sysfs == "" {
			return usagef("-f needs --sysfs; a cluster's devices are listed with its own documents")
		}
		read, err := flags.deviceReader(cmd, strings.Join(args, ""))
		if err != nil {
			return err
		}
		screen := screen{out: cmd.OutOrStdout(), table: !output.json(), watching: *watch}
		names := hwids.Load(hwids.Dirs)
		return repeatWhile(cmd.Context(), *watch, func() error {
			reports, err := read()
			if err != nil {
				return err
			}
			list := newDeviceList(reports, names, *all)
			text := list.text(output.format == formatWide)
			if !screen.advance(list.text(true) + strings.Join(list.warnings, "\n")) {
				return nil
			}
			for _, warning := range list.warnings {
				cmd.PrintErrln(printable("warning: " + warning))
			}
			return output.write(cmd, list, func() string { return text })
		})
	}
	return cmd
}

// repeatWhile calls do once, or until the context ends. It pauses for longer where do is slow, as in a large cluster.
func repeatWhile(ctx context.Context, repeat bool, do func() error) error {
	for {
		began := time.Now()
		if err := do(); !repeat || (err != nil && ctx.Err() == nil) {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(max(followPeriod, 4*time.Since(began))):
		}
	}
}

// deviceReader returns a function that gives each node's report by its name. node is "" for all.
func (f *planFlags) deviceReader(cmd *cobra.Command, node string) (func() (map[string]objects.Report, error), error) {
	if f.sysfs != "" {
		set, err := f.files.build(cmd, f.filesOr(cmd, nil))
		return func() (map[string]objects.Report, error) {
			report, err := machineReport(f.sysfs, cmp.Or(node, hostName()), set)
			return map[string]objects.Report{report.Node: {NodeReport: report}}, err
		}, err
	}
	c, err := f.cluster.connect()
	return func() (map[string]objects.Report, error) { return c.reports(cmd.Context(), node) }, err
}

// reports leaves out the rules that have left their node.
func (c *cluster) reports(ctx context.Context, only string) (map[string]objects.Report, error) {
	nodes, err := c.nodes(ctx)
	if err != nil {
		return nil, err
	}
	reports := map[string]objects.Report{}
	if only == "" {
		reports, err = objects.ReadReports(ctx, c, nodes)
	} else if node, unknown := findNode(nodes, only); unknown != nil {
		return nil, unknown
	} else {
		nodes = []*corev1.Node{node}
		reports[only], err = objects.ReadReport(ctx, c, node)
	}
	if err != nil {
		return nil, err
	}
	for _, node := range nodes {
		report := reports[node.Name]
		report.Rules = recovery.RunningRules(report.NodeReport, node)
		reports[node.Name] = report
	}
	return reports, nil
}

// machineReport is the report that a machine would give as a node, before any pod holds a device.
func machineReport(root, name string, documents *ruleset.Set) (protocol.NodeReport, error) {
	node, err := thisMachine(root, name, documents)
	if err != nil {
		return protocol.NodeReport{}, err
	}
	set, err := match.NewSet(documents.AllDevices())
	if err != nil {
		return protocol.NodeReport{}, err
	}
	report, machine := protocol.NodeReport{Node: name}, sysfs.Scan(sysfsMount(root), set.DevPaths()...)
	for i, matches := range set.Names(machine, name) {
		report.Devices = append(report.Devices, protocol.Present(machine.Devices[i], hwids.Names{}.Of(machine.Devices[i]), matches))
	}

	forecast, err := (&planInput{planner: newPlanner(documents, defaultNamespace)}).forecast(node)
	if err != nil {
		return report, err
	}
	for _, outcome := range forecast.Outcomes {
		if outcome.Revision == nil || outcome.Revision.Expose == nil {
			continue
		}
		resource, inventory, err := inventoryOf(render.ExposeSpec(outcome.Revision, documents.Devices), sysfsMount(root), name)
		if err != nil {
			return report, fmt.Errorf("rule %s: %w", outcome.Rule, err)
		}
		report.Rules = append(report.Rules, protocol.RuleReport{Rule: outcome.Rule, Devices: resource.Report(inventory, false)})
	}
	return report, nil
}
