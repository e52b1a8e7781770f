// Package plan has the commands that show the planner's forecast: plan, explain and test.
package plan

import (
	"cmp"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/cli/rulefiles"
)

func NewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show where nodes end up, and what getting there changes",
		Long: `Show which rules each node ends up with. Nothing is changed.

By default the node is this machine, and the documents are the shipped Rules. For this machine, or the
one of --sysfs, the plan also shows the device nodes that a pod would get, and warns of a rule that the
node would refuse, and of a device that two rules offer.

With --from, it compares two sets of files, and needs no cluster. The nodes are then those of --nodes
or --sysfs, or else the made-up ones of the RuleTests among the files.

With --cluster, it says which nodes would change, which pods would be evicted, and which budgets would
block that. It goes by the labels that nodes have now, so it does not foresee what an edited Device
will match; scan shows that.`,
		Example: `  hwrules plan
  kubectl get nodes -o yaml | hwrules plan -f rules/ --nodes -
  hwrules plan -R --from ../main -f . -o markdown
  hwrules plan -f edited.yaml --cluster
  hwrules plan --cluster --kernel 6.8.0-52-generic --check-images
  hwrules plan -f rules/ -o json | jq .daemonSets`,
	}
	flags, drivers, output := addPlanFlags(cmd), addDriverFlags(cmd), display.AddFormatFlag(cmd, display.FormatMarkdown)
	cmd.Flags().StringArrayVar(&flags.from, "from", nil, "the `file` or directory of the documents before the edit; may be repeated")
	cmd.MarkFlagsMutuallyExclusive("from", "cluster")
	strict := cmd.Flags().Bool("strict", false, "exit 1 on a warning, if there are no documents, or if a node would be held")
	cmd.Args = flags.files.TakeArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		input, err := flags.load(cmd, "")
		if err != nil {
			return err
		}
		report, err := makePlan(cmd, input, drivers, output.JSON())
		if err != nil {
			return err
		}
		err = output.Write(cmd, report, func() string {
			p := &display.Page{Markdown: output.Name == display.FormatMarkdown}
			report.addTo(p, flags.useCluster || len(flags.from) > 0)
			return p.String()
		})
		if *strict {
			err = cmp.Or(err, heldNodes(report.Nodes), rulefiles.StrictError(len(rulefiles.CountDocuments(input.planner.Set())) > 0, flags.files.Warned || len(report.Warnings) > 0))
		}
		return cmp.Or(err, unservedDevices(report.Nodes), drivers.failure(report.Drivers))
	}
	return cmd
}

func makePlan(cmd *cobra.Command, input *planInput, drivers *driverFlags, withVerdicts bool) (report *planReport, err error) {
	var driversAfter *driverReport
	if drivers.given() {
		if len(input.nodes) == 0 {
			return nil, display.Usagef("--kernel and --check-images need nodes; add --nodes or a RuleTest")
		}
		if driversAfter, err = drivers.report(cmd.Context(), input); err != nil {
			return nil, err
		}
	}
	if report, err = newPlanReport(input, withVerdicts); err != nil {
		return nil, err
	}
	promotions, aboutStages := input.promotions()
	report.Drivers, report.Promotions, report.Warnings = driversAfter, promotions, slices.Concat(report.Warnings, input.warnings, aboutStages)
	if input.former != nil {
		report.Documents = documentChanges(input.setsInTurn()...)
	}
	if input.cluster != nil {
		if err := addDrains(cmd.Context(), input.cluster, report); err != nil {
			report.Warnings = append(report.Warnings, "the pods that a drain would evict or leave are not all shown: "+err.Error())
		}
	}
	return report, nil
}

func heldNodes(nodes []nodePlan) error {
	if slices.ContainsFunc(nodes, func(node nodePlan) bool { return len(node.holds) > 0 }) {
		return errors.New("--strict: a node would be held")
	}
	return nil
}
