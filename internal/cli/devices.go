package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/cli/connection"
	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/cli/localnode"
	"github.com/hwrules/hwrules/internal/cli/plan"
	"github.com/hwrules/hwrules/internal/cli/rulefiles"
	"github.com/hwrules/hwrules/internal/cli/status"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/hardware/hwids"
	"github.com/hwrules/hwrules/internal/rollout/recovery"
)

const formatWide = "wide"

type deviceFlags struct {
	files   *rulefiles.Flag
	cluster *connection.Flags
	sysfs   string
}

func newDevices() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "devices [NODE]",
		Short: "List what is plugged in where, and which pod has it",
		Long: `List the cluster's USB devices and those that a Device matches, with the resource that offers each and the pods that hold it.
A device is Lost while it is gone and a pod still holds it, and Faulty while it fails a check.

With --sysfs it lists one machine in place of a cluster, with the resources of the shipped Rules, or of those in -f.`,
		Example: `  hwrules devices
  hwrules devices garage --watch
  hwrules devices --all -o wide
  hwrules devices --sysfs /sys`,
		Args: cobra.MaximumNArgs(1),
	}
	flags := &deviceFlags{files: rulefiles.AddRecursiveFlag(cmd), cluster: connection.AddFlags(cmd)}
	cmd.Flags().StringVar(&flags.sysfs, "sysfs", "", "list the machine with the devices in this `directory`, or in a file from scan --record")
	output := display.AddFormatFlag(cmd, formatWide)
	all := cmd.Flags().Bool("all", false, "also list hubs, and the other buses' devices that nothing matches")
	watch := cmd.Flags().BoolP("watch", "w", false, "keep showing the list as it changes")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.files.Given() && flags.sysfs == "" {
			return display.Usagef("-f needs --sysfs; a cluster's devices are listed with its own documents")
		}
		read, err := flags.reader(cmd, strings.Join(args, ""), *all)
		if err != nil {
			return err
		}
		screen := display.Screen{Out: cmd.OutOrStdout(), Table: !output.JSON(), Watching: *watch}
		names := hwids.Load(hwids.Dirs)
		return repeatWhile(cmd.Context(), *watch, func() error {
			reports, err := read()
			if err != nil {
				return err
			}
			list := newDeviceList(reports, names, *all)
			text := list.text(output.Name == formatWide)
			if !screen.Advance(list.text(true) + strings.Join(list.warnings, "\n")) {
				return nil
			}
			for _, warning := range list.warnings {
				cmd.PrintErrln(display.Printable("warning: " + warning))
			}
			return output.Write(cmd, list, func() string { return text })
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
		case <-time.After(max(status.FollowPeriod, 4*time.Since(began))):
		}
	}
}

// reader returns a function that gives each node's report by its name. node is "" for all.
func (f *deviceFlags) reader(cmd *cobra.Command, node string, all bool) (func() (map[string]objects.Report, error), error) {
	if f.sysfs != "" {
		set, err := f.files.Assemble(cmd, f.files.ReadOr(cmd, nil))
		return func() (map[string]objects.Report, error) {
			report, err := plan.MachineReport(f.sysfs, cmp.Or(node, localnode.HostName()), set)
			return map[string]objects.Report{report.Node: {NodeReport: report}}, err
		}, err
	}
	c, err := f.cluster.Connect()
	return func() (map[string]objects.Report, error) { return readReports(cmd.Context(), c, node, all) }, err
}

// readReports leaves out the rules that have left their node.
func readReports(ctx context.Context, c *connection.Cluster, only string, all bool) (map[string]objects.Report, error) {
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	reports := map[string]objects.Report{}
	if only == "" {
		reports, err = objects.ReadReports(ctx, c, nodes, all)
	} else if node, unknown := connection.FindNode(nodes, only); unknown != nil {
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
