package apply

import (
	"context"

	"github.com/hwrules/hwrules/internal/node/apply/reboot"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Reboot asks the host to reboot. It acts only in the boot that the task names, because the kubelet may start
// the pod again after the reboot.
func (h Host) Reboot(ctx context.Context, spec protocol.Spec) error {
	task := spec.Task
	if err := h.checkBoot(task); err != nil {
		return err
	}
	switch {
	case ctx.Err() != nil:
		return errStopped
	case task.RebootSentinel != "":
		return reboot.Sentinel(h.Root, task.RebootSentinel)
	case len(task.RebootCommand) > 0:
		return h.Kernel.Run(task.RebootCommand)
	}
	return h.Kernel.Run([]string{"systemctl", "reboot"})
}
