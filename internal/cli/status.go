package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
)

func newStatus() *cobra.Command {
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
	flags, output := addClusterFlags(cmd), addOutputFlag(cmd)
	watch := cmd.Flags().BoolP("watch", "w", false, "keep showing the status as it changes")
	wait := cmd.Flags().Bool("wait", false, "show progress until the rollout has finished or failed")
	timeout := cmd.Flags().Duration("timeout", 0, "how long --wait waits; 0 is for ever")
	all := cmd.Flags().Bool("all", false, "give every node its own row, however many there are")
	cmd.MarkFlagsMutuallyExclusive("watch", "wait")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *timeout != 0 && !*wait {
			return usagef("--timeout needs --wait")
		}
		c, err := flags.connect()
		if err != nil {
			return err
		}
		show := func(report *statusReport) error {
			return output.write(cmd, report, func() string { return report.text(*all) })
		}

		switch {
		case *wait:
			report, err := c.waitForRollout(cmd, *timeout)
			if report != nil {
				err = errors.Join(show(report), err)
			}
			return err
		case *watch:
			return c.watch(cmd.Context(), cmd.OutOrStdout(), !output.json(), show)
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
func (c *cluster) presentStatus(ctx context.Context) (*statusReport, error) {
	for began := time.Now(); ; time.Sleep(followPeriod) {
		nodes, err := c.nodes(ctx)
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
func (c *cluster) watch(ctx context.Context, out io.Writer, table bool, show func(*statusReport) error) error {
	screen := screen{out: out, table: table, watching: true}
	err := c.follow(ctx, func(report *statusReport) (bool, error) {
		if !screen.advance(report.text(true)) {
			return false, nil
		}
		return false, show(report)
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// waitForRollout prints progress to standard error until the rollout is over, and returns the last report.
func (c *cluster) waitForRollout(cmd *cobra.Command, timeout time.Duration) (*statusReport, error) {
	ctx := cmd.Context()
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the rollout has not finished within %s", timeout))
		defer cancel()
	}
	var last *statusReport
	meter, stall := &progressMeter{out: cmd.ErrOrStderr()}, stallClock{}
	defer meter.finish()
	err := c.follow(ctx, func(report *statusReport) (bool, error) {
		meter.show(report)
		last = report
		switch {
		case report.Result == resultFailed:
			return true, report.fault()
		case stall.hasRunOut(report, time.Now()):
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
