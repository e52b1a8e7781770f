package apply

import (
	"context"

	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// BeforeInstall returns nil if the installer is to run. If it has run, the error stops the pod and reports Done.
func (h Host) BeforeInstall(ctx context.Context, spec protocol.Spec) error {
	return h.install(ctx, spec, func(boot *records.Boot) error {
		if boot.Installed[spec.Rule] == spec.HostState {
			return outcomef(protocol.Done, "the installer has already run in this boot")
		}
		// Whatever an earlier installer did is about to be overwritten, even if this one fails.
		boot.Installed[spec.Rule] = ""
		clearMarks(boot, spec.Rule)
		boot.UpdateHolding(spec.Rule, func(c *records.Holding) { c.Applied, c.Verified = false, false })
		return h.Records.SaveBoot(boot)
	})
}

// AfterInstall records that the installer ran. It ignores cancellation, since without the record the installer would run again.
func (h Host) AfterInstall(ctx context.Context, spec protocol.Spec) error {
	return h.install(context.WithoutCancel(ctx), spec, func(boot *records.Boot) error {
		boot.Installed[spec.Rule] = spec.HostState
		return h.Records.SaveBoot(boot)
	})
}

func (h Host) install(ctx context.Context, spec protocol.Spec, step func(*records.Boot) error) error {
	if err := h.checkBoot(spec.Task); err != nil {
		return err
	}
	if err := h.checkKernel(spec); err != nil {
		return err
	}
	return h.withLock(ctx, step)
}
