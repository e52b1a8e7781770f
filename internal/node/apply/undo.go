package apply

import (
	"context"
	"strings"

	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Undo takes back what the records say was done for a rule, and forgets the rule.
func (h Host) Undo(ctx context.Context, spec protocol.Spec) error {
	if err := h.checkBoot(spec.Task); err != nil {
		return err
	}
	return h.locked(ctx, func(boot *records.Boot) error {
		f, err := h.observe(spec, boot)
		if err != nil {
			return err
		}
		p := decideUndo(f)
		if ctx.Err() != nil {
			return errStopped
		}

		// Before anything can fail, so that a reboot never brings the state back.
		if err := h.withdraw(boot, spec.Rule); err != nil {
			return err
		}
		delete(f.lasting.Grants, spec.Rule)
		if err := h.writePersisted(f, nil); err != nil {
			return err
		}
		if len(p.displaced) > 0 && !spec.Task.Slot {
			return haltf(protocol.NeedsSlot, "%s", strings.Join(p.displaced, "; "))
		}
		if len(p.conflicts) > 0 {
			return heldBy(p.conflicts)
		}
		if p.busy != nil {
			return p.busy
		}

		boot.Change(spec.Rule, func(c *records.Claim) { c.Applied = false })
		if err := h.giveBack(f, p); err != nil {
			return err
		}
		if spec.Task.Unload {
			if err := h.holdFirmware(f, nil); err != nil {
				return err
			}
		}
		for _, address := range f.earlier().Addresses {
			delete(boot.Bound, address) // What is left was unplugged.
		}
		delete(boot.Claims, spec.Rule)
		return h.Records.SaveBoot(boot)
	})
}

func decideUndo(f *facts) *plan {
	p := &plan{}
	p.planRelease(f)
	if f.spec.Task.Unload {
		p.planLeftovers(f)
	}
	return p
}
