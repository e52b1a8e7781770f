// Package apply brings a host to the state that a rule wants, and undoes that.
// Each command observes, then plans, and only then changes the host. action.go lists the kinds of change.
package apply

import (
	"context"
	"fmt"

	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Host has the commands as its methods.
type Host change.Host

// checkBoot refuses a task that was ordered in an earlier boot, since the reason for it may be gone.
func (h Host) checkBoot(task protocol.Task) error {
	if task.BootID != h.Records.BootID {
		return fmt.Errorf("the task was ordered for boot %q, and the node has rebooted since; nothing was done", task.BootID)
	}
	return nil
}

func (h Host) checkKernel(spec protocol.Spec) error {
	if spec.Kernel != "" && spec.Kernel != h.Release {
		return outcomef(protocol.WrongKernel, "the driver was chosen for kernel %s, but the node runs %s; nothing is loaded until the rule is resolved for that", spec.Kernel, h.Release)
	}
	return nil
}

// withLock runs a function on this boot's record, under the lock. The function must save what it changes.
func (h Host) withLock(ctx context.Context, run func(*records.Boot) error) error {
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
