package apply

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/modules"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Undo reverts what the records say was done for a rule, and deletes the rule's holding.
func (h Host) Undo(ctx context.Context, spec protocol.Spec) error {
	if err := h.checkBoot(spec.Task); err != nil {
		return err
	}
	return h.withLock(ctx, func(boot *records.Boot) error {
		releaseSharesOfGoneRules(boot, spec)
		// To the actions, this is a rule that now asks for nothing.
		o, actions, err := h.observe(protocol.Spec{Rule: spec.Rule, Task: spec.Task}, nil, boot, false)
		if err != nil {
			return err
		}
		p := &change.Plan{KeepDriver: !spec.Task.Unload}
		for _, a := range slices.Backward(actions) {
			a.PlanRelease(p)
		}
		if ctx.Err() != nil {
			return errStopped
		}

		// This comes before anything that can refuse the undo, so that a reboot never brings the state back.
		if err := h.preventRestore(o); err != nil {
			return err
		}
		switch {
		case len(p.Displaced) > 0 && !spec.Task.Slot:
			return outcomef(protocol.NeedsSlot, "%s", strings.Join(p.Displaced, "; "))
		case len(p.Conflicts) > 0:
			return conflictError(p.Conflicts)
		case p.Busy != nil:
			return p.Busy
		}
		return h.executeUndo(o, actions, p)
	})
}

// releaseSharesOfGoneRules ends the share that a renamed or deleted rule has in what this rule holds.
// Its holding stays in the records for the rest of the boot, and would otherwise keep a module loaded, a device bound or a setting in place.
func releaseSharesOfGoneRules(boot *records.Boot, spec protocol.Spec) {
	for _, setting := range boot.Settings {
		if _, shared := setting.Holders[spec.Rule]; shared {
			maps.DeleteFunc(setting.Holders, func(rule string, _ records.Holder) bool {
				return rule != spec.Rule && !slices.Contains(spec.Task.Incumbents, rule)
			})
		}
	}
	own := boot.Holdings[spec.Rule]
	for other := range boot.Holdings {
		if other == spec.Rule || slices.Contains(spec.Task.Incumbents, other) {
			continue
		}
		boot.UpdateHolding(other, func(holding *records.Holding) {
			before := len(holding.Modules) + len(holding.Addresses)
			holding.Addresses = slices.DeleteFunc(holding.Addresses, func(address string) bool { return slices.Contains(own.Addresses, address) })
			holding.Modules = slices.DeleteFunc(holding.Modules, func(module records.Module) bool {
				_, shared := own.Module(module.Name)
				return shared && spec.Task.Unload
			})
			if len(holding.Modules)+len(holding.Addresses) < before {
				holding.Applied, holding.Verified = false, false
			}
		})
	}
}

// preventRestore marks the rule as not verified, and deletes its grant, its split cards and its file in modprobe.d.
func (h Host) preventRestore(o *change.Observation) error {
	if err := h.clearVerified(o.Boot, o.Spec.Rule); err != nil {
		return err
	}
	delete(o.Persistent.Grants, o.Spec.Rule)
	delete(o.Persistent.Split, o.Spec.Rule)
	return modules.DeletePersisted(change.Host(h), o)
}

func (h Host) executeUndo(o *change.Observation, actions []action, p *change.Plan) error {
	o.Boot.UpdateHolding(o.Spec.Rule, func(c *records.Holding) { c.Applied = false })
	if err := releaseAll(actions, p); err != nil {
		return err
	}
	for _, a := range slices.Backward(actions) {
		if err := a.Undo(); err != nil {
			return err
		}
	}
	delete(o.Boot.Holdings, o.Spec.Rule)
	delete(o.Boot.StartsAfter, o.Spec.Rule)
	return h.Records.SaveBoot(o.Boot)
}
