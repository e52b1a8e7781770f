// Package status is the command of that name. It shows what the controller has stored on the nodes, where the planner
// says that this is current. Start reading at newStatusReport.
package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/hwrules/hwrules/internal/cli/connection"
	"github.com/hwrules/hwrules/internal/cli/display"
)

func NewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show rules by nodes, with every wait and failure",
		Long: `Show where each rule stands on the cluster's nodes, and the reason for every wait and failure.
It exits 0 only on evidence: a controller runs, the nodes are scanned, every rule file is in force, and nothing needs a person.

--wait follows a rollout. It exits 0 once every node has what the documents say and every pod has its device, and 1 as soon as
a node has failed or a rule file has errors. It also exits 1 when all that is left waits for a person, as in a paused pool.
It waits through soaks and closed windows. Nodes that are switched off, skipped or labelled to hold do not keep it waiting.`,
		Example: `  hwrules status
  hwrules status --watch
  kubectl apply -f rules.yaml && hwrules status --wait --timeout 30m`,
		Args: cobra.NoArgs,
	}
	flags, output := connection.AddFlags(cmd), display.AddFormatFlag(cmd)
	watch := cmd.Flags().BoolP("watch", "w", false, "keep showing the status as it changes")
	wait := cmd.Flags().Bool("wait", false, "show progress until the rollout has finished or failed")
	timeout := cmd.Flags().Duration("timeout", 0, "how long --wait waits; 0 is for ever")
	all := cmd.Flags().Bool("all", false, "give every node its own row, however many there are")
	cmd.MarkFlagsMutuallyExclusive("watch", "wait")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *timeout != 0 && !*wait {
			return display.Usagef("--timeout needs --wait")
		}
		connected, err := flags.Connect()
		if err != nil {
			return err
		}
		c := &observer{Cluster: connected}
		for _, warning := range c.kmmWarnings(cmd.Context()) {
			cmd.PrintErrln("warning:", display.Printable(warning))
		}
		show := func(report *Report) error {
			return output.Write(cmd, report, func() string { return report.Text(*all) })
		}

		switch {
		case *wait:
			report, err := WaitForRollout(cmd, connected, *timeout)
			if report != nil {
				err = errors.Join(show(report), err)
			}
			return err
		case *watch:
			return c.watch(cmd.Context(), cmd.OutOrStdout(), !output.JSON(), show)
		}
		report, err := c.presentStatus(cmd.Context())
		if err != nil {
			return err
		}
		return cmp.Or(show(report), report.fault())
	}
	return cmd
}

// presentStatus gives the controller a moment to show that it runs, and to read a file that was just applied.
func (c *observer) presentStatus(ctx context.Context) (*Report, error) {
	for began := time.Now(); ; time.Sleep(FollowPeriod) {
		nodes, err := c.Nodes(ctx)
		if err != nil {
			return nil, err
		}
		report, err := c.status(ctx, nodes)
		switch {
		case err != nil:
			return nil, err
		case report.neverRan:
			return nil, report.fault()
		case time.Since(began) > freshRenewal || (report.NoController == "" && len(report.Unread) == 0):
			return report, nil
		}
	}
}

// watch shows each new status.
func (c *observer) watch(ctx context.Context, out io.Writer, table bool, show func(*Report) error) error {
	screen := display.Screen{Out: out, Table: table, Watching: true}
	err := c.follow(ctx, func(report *Report) (bool, error) {
		if !screen.Advance(report.Text(true)) {
			return false, nil
		}
		return false, show(report)
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// WaitForRollout prints progress to standard error until the rollout is over, and returns the last report.
func WaitForRollout(cmd *cobra.Command, connected *connection.Cluster, timeout time.Duration) (*Report, error) {
	c, ctx := &observer{Cluster: connected}, cmd.Context()
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the rollout has not finished within %s", timeout))
		defer cancel()
	}
	var last *Report
	meter, clock := &progressMeter{out: cmd.ErrOrStderr()}, stallClock{}
	defer meter.finish()
	err := c.follow(ctx, func(report *Report) (bool, error) {
		meter.show(report)
		last = report
		switch {
		// A canary that has only just come counts once the controller has looked at it.
		case report.Result == resultFailed && !report.onlyLacksCanary:
			return true, report.fault()
		case clock.hasRunOut(report, time.Now()):
			report.Result = resultFailed
			return true, errors.Join(errors.New("the rollout cannot go on until someone acts"), report.missingEvidence())
		}
		return report.Result == resultSettled, nil
	})
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return last, err
}
