package apply

import (
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/modules"
	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// execute makes a plan's changes. The new holding is recorded before anything is added to the host,
// so that a run that is killed can be undone.
func (h Host) execute(o *change.Observation, actions []action, p *change.Plan) error {
	if p.Busy != nil {
		return p.Busy
	}
	rule := o.Spec.Rule
	o.Boot.UpdateHolding(rule, func(c *records.Holding) { c.Applied = false })
	if err := h.Records.SaveBoot(o.Boot); err != nil {
		return err
	}
	// This comes first, so that udev uses the new parameters if it loads a module between our unload and our load.
	if err := modules.PersistParameters(change.Host(h), o, p.Holding); err != nil {
		return err
	}
	if err := releaseAll(actions, p); err != nil {
		return err
	}

	o.Boot.Holdings[rule] = p.Holding
	if err := h.Records.SaveBoot(o.Boot); err != nil {
		return err
	}
	if o.InstallerDue {
		return nil
	}

	for _, a := range actions {
		if err := a.Apply(p); err != nil {
			return err
		}
	}
	o.Boot.UpdateHolding(rule, func(c *records.Holding) { c.Applied = true })
	return h.Records.SaveBoot(o.Boot)
}

func releaseAll(actions []action, p *change.Plan) error {
	for _, a := range slices.Backward(actions) {
		if err := a.Release(p); err != nil {
			return err
		}
	}
	return nil
}
