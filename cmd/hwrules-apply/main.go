// Command hwrules-apply runs inside generated pods. It reads a protocol.Spec from its environment,
// and reports through its termination message.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/hwrules/hwrules/internal/node/apply"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

func main() {
	if len(os.Args) != 2 || find(protocol.Command(os.Args[1])) == nil {
		fmt.Fprintln(os.Stderr, "usage: hwrules-apply COMMAND\nIt runs in the pods that hwrules-controller generates; see docs/host.md.")
		os.Exit(2)
	}
	// The signals stay caught until the exit, so that a second one cannot interrupt a change either.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	code := run(ctx, protocol.Command(os.Args[1]))
	stop()
	os.Exit(code)
}

func run(ctx context.Context, command protocol.Command) int {
	h, err := apply.ThisHost()
	spec, specErr := protocol.ParseSpec(os.Getenv(protocol.SpecEnv))
	var found protocol.Report
	if err = errors.Join(err, specErr); err == nil {
		found, err = find(command)(h, ctx, spec)
	}

	report := h.Report(err)
	if err == nil {
		found.BootID, found.Outcome = report.BootID, cmp.Or(found.Outcome, report.Outcome)
		report = found
	}
	slog.Info("finished", "outcome", report.Outcome, "message", report.Message)
	// A probe runs in the watcher's container, and must leave the termination message to that.
	if command == protocol.CommandProbeDaemon {
		return exitCode(report, err)
	}
	if err := os.WriteFile(protocol.ReportFile, report.Encode(), 0o644); err != nil {
		slog.Error("cannot report", "error", err)
		return 1
	}
	return exitCode(report, err)
}

// exitCode is 1 for any error, even one that reports Done. A guard that finds its work done stops its pod in that way.
func exitCode(report protocol.Report, err error) int {
	if err != nil || report.Outcome != protocol.Done {
		return 1
	}
	return 0
}
