package apply

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Converge brings the host to a rule's state, unless that would displace something that no grant covers.
func (h Host) Converge(ctx context.Context, spec protocol.Spec) error {
	return h.converge(ctx, spec, false)
}

// Displace is Converge under a slot.
func (h Host) Displace(ctx context.Context, spec protocol.Spec) error {
	if err := h.checkBoot(spec.Task); err != nil {
		return err
	}
	return h.converge(ctx, spec, true)
}

func (h Host) converge(ctx context.Context, spec protocol.Spec, slot bool) error {
	if err := h.checkKernel(spec); err != nil {
		return err
	}
	return h.locked(ctx, func(boot *records.Boot) error {
		if err := h.withdraw(boot, spec.Rule); err != nil {
			return err
		}
		f, err := h.observe(spec, boot)
		if err != nil {
			return err
		}
		p, err := h.prepare(f, slot)
		if err != nil {
			return err
		}
		if len(p.displaced) > 0 && !slot && !p.granted(f) {
			return haltf(protocol.NeedsSlot, "%s", strings.Join(p.displaced, "; "))
		}
		// This is the last look at the context: a change that has begun runs to its end.
		if ctx.Err() != nil {
			return errStopped
		}

		if p.busy != nil {
			err = &busyError{p.busy, p.reloading}
		} else {
			err = h.carryOut(f, p, slot)
		}
		if busy, ok := errors.AsType[*busyError](err); ok {
			return h.whenBusy(f, p, busy, slot)
		}
		if err != nil {
			return err
		}
		if err := h.settleGrant(f, p, slot); err != nil || !f.installerDue {
			return err
		}
		return haltf(protocol.NeedsInstaller, "the installer has not run in this boot")
	})
}

// prepare returns a plan that no other rule's claim opposes, and whose modules have all been read.
func (h Host) prepare(f *facts, slot bool) (*plan, error) {
	if err := h.observeWants(f); err != nil {
		return nil, err
	}
	p, err := decide(f, slot)
	// Each round strikes something from the records, so this ends.
	for err == nil && len(p.conflicts) > 0 {
		standing := slices.DeleteFunc(slices.Clone(p.conflicts), func(c conflict) bool {
			return slot && !slices.Contains(f.spec.Task.Incumbents, c.rule)
		})
		if len(standing) > 0 {
			return nil, heldBy(standing)
		}
		for _, c := range p.conflicts {
			takeOver(f, c)
		}
		p, err = decide(f, slot)
	}
	if err != nil {
		return nil, err
	}
	if f.catalog != nil && len(f.ousted) > 0 {
		if f.catalog.config, err = h.readConfig(f); err != nil {
			return nil, err
		}
	}
	for _, w := range p.load {
		if _, err := f.catalog.file(w.Name); err != nil && w.required {
			return nil, err
		}
	}
	return p, nil
}

// busyError is a module that would not unload.
type busyError struct {
	error
	reloading bool
}

func (h Host) whenBusy(f *facts, p *plan, busy *busyError, slot bool) error {
	switch {
	case !slot:
		// A drain may free it.
		return haltf(protocol.NeedsSlot, "%s", busy)
	case !f.spec.Persist || !busy.reloading:
		return busy
	}
	if err := h.persist(f, p, slot); err != nil {
		return err
	}
	if err := h.Records.SaveBoot(f.boot); err != nil {
		return err
	}
	if err := h.settleGrant(f, p, slot); err != nil {
		return err
	}
	return haltf(protocol.NeedsReboot, "%s, but %s. If a reboot does not help, the module loads from the initramfs: rebuild that, or use the kernel's command line",
		strings.Join(p.displaced, "; "), busy)
}

// settleGrant notes a slot that was used, and forgets the grant of a state that has been left.
func (h Host) settleGrant(f *facts, p *plan, slot bool) error {
	grant, exists := f.lasting.Grants[f.spec.Rule]
	switch {
	case slot:
		f.lasting.Grants[f.spec.Rule] = records.Grant{HostState: f.spec.HostState, Addresses: p.claim.Addresses}
	case exists && grant.HostState != f.spec.HostState:
		delete(f.lasting.Grants, f.spec.Rule)
	default:
		return nil
	}
	return h.Records.SaveLasting(f.lasting)
}

// withdraw makes dependents wait until the rule's watcher has looked again.
func (h Host) withdraw(boot *records.Boot, rule string) error {
	if !boot.Claims[rule].Verified {
		return nil
	}
	boot.Change(rule, func(c *records.Claim) { c.Verified = false })
	return h.Records.SaveBoot(boot)
}
