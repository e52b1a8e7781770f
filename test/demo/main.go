// Command demo plugs a sample Coral into a real control plane, and shows its node get a label and a pod.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/klog/v2"

	"github.com/hwrules/hwrules/test/internal/lab"
)

func main() {
	if err := lab.Isolate(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	// The signals stay caught, so that neither a second Ctrl-C nor a closed pipe cuts the clean-up short.
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx)
	lab.Cleanup()
	switch {
	case ctx.Err() != nil:
		fmt.Println("\nInterrupted. Everything is stopped and removed.")
		os.Exit(1)
	case err != nil:
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
	fmt.Println("\nDone. Everything is stopped and removed. To see your own devices: go run ./cmd/hwrules scan")
}

func run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	d := &demo{}
	for i, step := range []struct {
		title string
		run   func(context.Context) error
	}{
		{"Building hwrules. The first time, this takes a few minutes.", d.build},
		{"Starting Kubernetes, Node Feature Discovery (NFD) and hwrules, with two simulated nodes.", d.start},
		{"Plugging a USB Coral into garage's sample device tree. NFD labels the node:", d.plug},
		{"Adding this rule, in a ConfigMap:", d.addRule},
		{"hwrules makes a DaemonSet, whose pod goes to garage alone:", d.showPod},
		{"Unplugging the Coral. After 5 s of grace the label goes, and the pod with it:", d.unplug},
	} {
		if err := ctx.Err(); err != nil {
			return err
		}
		fmt.Printf("\n%d. %s\n", i+1, step.title)
		if err := step.run(ctx); err != nil {
			return err
		}
	}
	return nil
}
