// Package cli is the hwrules command.
package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/cli/plan"
	"github.com/hwrules/hwrules/internal/cli/status"
	"github.com/hwrules/hwrules/internal/version"
)

// NewCommand returns the whole command line.
func NewCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "hwrules",
		Short: "udev for a Kubernetes cluster",
		Long: `hwrules is udev for a Kubernetes cluster: plug a device in, and the node is labelled,
gets its driver and runs the right pods.

It exits 0 when all is well, 1 when the input is wrong, and 2 when the command line is.`,
		Example: `  hwrules scan                      # this machine's devices and labels
  hwrules show conbee > rules.yaml  # start from a shipped rule
  hwrules validate -f rules.yaml
  hwrules plan -f rules.yaml --cluster`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("hwrules {{.Version}}\n")
	root.AddCommand(newScan(), newValidate(), plan.NewTestCommand(), plan.NewCommand(), plan.NewExplainCommand(), status.NewCommand(), newDevices(), newAdopt(), newShow(), newImport(), newPack(), newUninstall(), newVersion())
	for _, cmd := range root.Commands() {
		acceptRecordings(cmd)
	}
	return root
}

// Main runs the command line in os.Args, and returns the exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A command that is busy, and does not heed its context, must still end.
	defer context.AfterFunc(ctx, func() {
		time.Sleep(2 * time.Second)
		os.Exit(1)
	})()

	root := NewCommand()
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl hwrules"}
	}
	started := false
	onRun(root, func() { started = true })
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !errors.Is(err, display.ErrReported) {
		for line := range strings.Lines(strings.TrimSpace("hwrules: " + err.Error())) {
			root.PrintErrln(display.Printable(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  ")))
		}
	}
	// Whatever cobra refuses before a command starts is a fault of the command line.
	if _, usage := errors.AsType[display.UsageError](err); usage || !started {
		root.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
		return 2
	}
	return 1
}

// onRun calls started just before cmd, or any command under it, runs.
func onRun(cmd *cobra.Command, started func()) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			started()
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		onRun(sub, started)
	}
}
