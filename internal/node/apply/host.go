// Package apply brings a host to the state that a rule wants, and takes it back.
// Each command observes, decides in a pure function, and only then writes.
package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/apply/vfio"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Kernel is every way in which a running kernel is changed.
type Kernel interface {
	Load(file *kmod.File, arguments string) error
	Unload(module string) error
	// Write writes to an attribute in sysfs.
	Write(file, value string) error
	// Run runs a command in the host's root and namespaces.
	Run(command []string) error
}

// Host is a machine as one container sees it.
type Host struct {
	// Root is the host's root, Sys its sysfs, and ImageRoot the container's own root.
	Root, Sys, ImageRoot string
	Node                 string
	// Release and CommandLine are the running kernel's.
	Release, CommandLine string
	Records              records.Store
	Kernel               Kernel
	// Interval is the time between two looks of Watch.
	Interval time.Duration
}

// halt is an end other than plain success or failure.
type halt struct {
	outcome protocol.Outcome
	message string
	holders []string
}

func (h *halt) Error() string { return h.message }

func haltf(outcome protocol.Outcome, format string, args ...any) error {
	return &halt{outcome: outcome, message: fmt.Sprintf(format, args...)}
}

var errStopped = errors.New("stopped before anything was changed")

// Report turns the result of a command into its termination message.
func (h Host) Report(err error) protocol.Report {
	report := protocol.Report{BootID: h.Records.BootID, Outcome: protocol.Done}
	if err != nil {
		report.Outcome, report.Message = protocol.Failed, err.Error()
	}
	if end, ok := errors.AsType[*halt](err); ok {
		report.Outcome, report.Holders = end.outcome, end.holders
	}
	return report
}

// checkBoot refuses a task that was ordered for another boot, whose reasons may be gone.
func (h Host) checkBoot(task protocol.Task) error {
	if task.BootID != h.Records.BootID {
		return fmt.Errorf("the task was ordered for boot %q, and the node has rebooted since; nothing was done", task.BootID)
	}
	return nil
}

func (h Host) checkKernel(spec protocol.Spec) error {
	if spec.Kernel != "" && spec.Kernel != h.Release {
		return haltf(protocol.WrongKernel, "the driver was chosen for kernel %s, but the node runs %s; nothing is loaded until the rule is resolved for that", spec.Kernel, h.Release)
	}
	return nil
}

// locked runs a function on this boot's record, under the lock. The function saves what it changes.
func (h Host) locked(ctx context.Context, run func(*records.Boot) error) error {
	unlock, err := h.Records.Lock(ctx)
	if err != nil {
		if ctx.Err() != nil {
			return errStopped
		}
		return err
	}
	defer unlock()
	boot, err := h.Records.Boot()
	if err != nil {
		return err
	}
	return run(boot)
}

func (h Host) pci() vfio.Bus {
	return vfio.Bus{Sys: h.Sys, Write: h.Kernel.Write}
}
