// Command hwrules-apply runs inside generated pods. It reads a protocol.Spec from its environment,
// and reports through its termination message.
package main

import (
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
	if len(os.Args) != 2 || commands[protocol.Command(os.Args[1])] == nil {
		fmt.Fprintln(os.Stderr, "usage: hwrules-apply COMMAND\nIt runs in the pods that hwrules-controller generates; see docs/host.md.")
		os.Exit(2)
	}
	// The signals stay caught until the exit, so that a second one cannot interrupt a change either.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	code := run(ctx, commands[protocol.Command(os.Args[1])])
	stop()
	os.Exit(code)
}

func run(ctx context.Context, do command) int {
	h, err := apply.ThisHost()
	spec, specErr := protocol.ParseSpec(os.Getenv(protocol.SpecEnv))
	if err = errors.Join(err, specErr); err == nil {
		err = do(h, ctx, spec)
	}

	report := h.Report(err)
	slog.Info("finished", "outcome", report.Outcome, "message", report.Message)
	if err := os.WriteFile(protocol.ReportFile, report.Encode(), 0o644); err != nil {
		slog.Error("cannot report", "error", err)
		return 1
	}
	if err != nil {
		return 1
	}
	return 0
}
