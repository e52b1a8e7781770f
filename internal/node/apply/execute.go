package apply

import (
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// execute makes a plan's changes. The new claim is recorded before anything is added to the host,
// so that a run that is killed can be undone.
func (h Host) execute(o *observation, actions []action, p *plan) error {
	if p.busy != nil {
		return p.busy
	}
	rule := o.spec.Rule
	o.boot.UpdateClaim(rule, func(c *records.Claim) { c.Applied = false })
	if err := h.Records.SaveBoot(o.boot); err != nil {
		return err
	}
	// This comes first, so that udev uses the new parameters if it loads a module between our unload and our load.
	if err := h.persistParameters(o, p.claim); err != nil {
		return err
	}
	if err := releaseAll(actions, p); err != nil {
		return err
	}

	o.boot.Claims[rule] = p.claim
	if err := h.Records.SaveBoot(o.boot); err != nil {
		return err
	}
	if o.installerDue {
		return nil
	}

	for _, a := range actions {
		if err := a.apply(p); err != nil {
			return err
		}
	}
	o.boot.UpdateClaim(rule, func(c *records.Claim) { c.Applied = true })
	return h.Records.SaveBoot(o.boot)
}

func releaseAll(actions []action, p *plan) error {
	for _, a := range slices.Backward(actions) {
		if err := a.release(p); err != nil {
			return err
		}
	}
	return nil
}
