package apply

import (
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// observe reads the records and the host. It returns the actions too, each ready to plan.
func (h Host) observe(spec protocol.Spec, found change.Matches, boot *records.Boot, hasSlot bool) (*change.Observation, []action, error) {
	persistent, err := h.Records.Persistent()
	if err != nil {
		return nil, nil, err
	}
	o := &change.Observation{
		Spec:         spec,
		Matched:      found,
		HasSlot:      hasSlot,
		Boot:         boot,
		Persistent:   persistent,
		InstallerDue: spec.Installer && boot.Installed[spec.Rule] != spec.HostState,
		LiveModules:  map[string]kmod.Live{},
	}
	actions := newActions(h, o)
	for _, a := range slices.Backward(actions) {
		if err := a.Observe(); err != nil {
			return nil, nil, err
		}
	}
	return o, actions, nil
}

// planConverge plans the way to the rule's host state. It fails if another rule's holding is in the way and must stay.
func planConverge(o *change.Observation, actions []action) (*change.Plan, error) {
	p, err := planHolding(o, actions)
	if err != nil {
		return nil, err
	}
	// Each takeover deletes something from the records, so this loop ends.
	for len(p.Conflicts) > 0 {
		if err := takeOver(o, p.Conflicts); err != nil {
			return nil, err
		}
		p, err = planHolding(o, actions)
		if err != nil {
			return nil, err
		}
	}

	if o.UpgradesInstaller() {
		p.Displaces("another version's installer has run in this boot")
	}
	if o.InstallerDue {
		return p, nil
	}
	for _, a := range actions {
		if err := a.PlanApply(p); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// planHolding starts a plan with what the rule will hold, and with what has to be released first.
func planHolding(o *change.Observation, actions []action) (*change.Plan, error) {
	p := &change.Plan{
		Holding:     records.Holding{HostState: o.Spec.HostState},
		KeepEarlier: o.SameHostState() && !o.HasSlot,
	}
	for _, a := range actions {
		if err := a.Hold(p); err != nil {
			return nil, err
		}
	}
	for _, a := range slices.Backward(actions) {
		a.PlanRelease(p)
	}
	sortConflicts(p.Conflicts)
	return p, nil
}
