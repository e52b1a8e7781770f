package apply

import (
	"context"
	"errors"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/modules"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/apply/settings"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Converge brings the host to a rule's state, unless that would displace something that no grant covers.
func (h Host) Converge(ctx context.Context, spec protocol.Spec) error {
	return h.converge(ctx, spec, false)
}

// Displace is Converge during a disruption: the node has a slot, so what is in the way may be displaced.
func (h Host) Displace(ctx context.Context, spec protocol.Spec) error {
	if err := h.checkBoot(spec.Task); err != nil {
		return err
	}
	return h.converge(ctx, spec, true)
}

func (h Host) converge(ctx context.Context, spec protocol.Spec, hasSlot bool) error {
	if err := h.checkKernel(spec); err != nil {
		return err
	}
	h, spec, err := h.withKeptBuild(spec)
	if err != nil {
		return err
	}
	madeVFs, err := h.convergeOnce(ctx, spec, hasSlot)
	if err == nil && madeVFs {
		// The new functions may need a module, or vfio. A change that has begun runs to its end.
		_, err = h.convergeOnce(context.WithoutCancel(ctx), spec, hasSlot)
	}
	if err != nil {
		return err
	}
	return h.checkBuiltFirmware(spec)
}

func (h Host) convergeOnce(ctx context.Context, spec protocol.Spec, hasSlot bool) (madeVFs bool, _ error) {
	found, err := h.scan(&sysfs.Scanner{Root: h.Sys}, spec)
	if err != nil {
		return false, err
	}
	err = h.withLock(ctx, func(boot *records.Boot) error {
		if err := h.clearVerified(boot, spec.Rule); err != nil {
			return err
		}
		if err := settings.New(change.Host(h), &change.Observation{Spec: spec, Matched: found, Boot: boot}).LeaveShared(); err != nil {
			return err
		}
		noteStart(boot, spec)
		h.forgetOutdatedInstallers(boot)
		o, actions, err := h.observe(spec, found, boot, hasSlot)
		if err != nil {
			return err
		}
		p, err := planConverge(o, actions)
		if err != nil {
			return err
		}
		if len(p.Displaced) > 0 && !hasSlot && !grantCovers(o, p) {
			return outcomef(protocol.NeedsSlot, "%s", strings.Join(p.Displaced, "; "))
		}
		// The context is not checked after this: a change that has begun runs to its end.
		if ctx.Err() != nil {
			return errStopped
		}

		err = h.execute(o, actions, p)
		if busy, ok := errors.AsType[*change.BusyError](err); ok {
			return h.handleBusy(o, p, busy)
		}
		if err != nil {
			return err
		}
		madeVFs = len(boot.Holdings[spec.Rule].CardsWithNewVFs) > 0
		if err := h.updateGrant(o, p); err != nil {
			return err
		}
		if o.InstallerDue {
			return outcomef(protocol.NeedsInstaller, "the installer has not run in this boot")
		}
		return nil
	})
	return madeVFs, err
}

// handleBusy asks for whatever may free what is in use: first a slot, which brings a drain, and then a reboot.
func (h Host) handleBusy(o *change.Observation, p *change.Plan, busy *change.BusyError) error {
	if !o.HasSlot {
		return outcomef(protocol.NeedsSlot, "%s", busy)
	}
	if !o.Spec.Persist || !busy.RebootHelps {
		return busy
	}
	if err := modules.PersistForReboot(change.Host(h), o, p.Holding); err != nil {
		return err
	}
	if err := h.Records.SaveBoot(o.Boot); err != nil {
		return err
	}
	if err := h.updateGrant(o, p); err != nil {
		return err
	}
	return outcomef(protocol.NeedsReboot, "%s, but %s. If a reboot does not help, the module loads from the initramfs, hides the parameter, or drives a disk or a network: rebuild the initramfs, or use the kernel's command line",
		strings.Join(p.Displaced, "; "), busy)
}

// clearVerified makes the rules that depend on this one wait until its watcher has checked the host again.
func (h Host) clearVerified(boot *records.Boot, rule string) error {
	if !boot.Holdings[rule].Verified {
		return nil
	}
	boot.UpdateHolding(rule, func(c *records.Holding) { c.Verified = false })
	return h.Records.SaveBoot(boot)
}
