package apply

import (
	"fmt"
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// plan is what the actions decide together: what the rule will hold, and what is in the way.
// Each action keeps its own steps.
type plan struct {
	claim records.Claim

	// keepEarlier tells planRelease to add what the rule no longer needs to the new claim, rather than release it.
	// That way an unplugged device or an edited Device does not cause a drain.
	keepEarlier bool
	// keepDriver tells planRelease to leave the rule's driver on the host. It is set for an undo without unload.
	keepDriver bool

	// displaced describes each thing that the plan takes from whoever may be using it. Any entry needs a slot or a grant.
	displaced []string
	// exceedsGrant is set by an action that displaces something which the rule's grant does not cover.
	exceedsGrant bool
	conflicts    []conflict
	// busy is set if the plan is known to fail because something is in use.
	busy *busyError
}

// busyError says that something cannot be released because it is in use.
type busyError struct {
	error
	// rebootHelps is true if it only had to go in order to come back with other settings, which a reboot also achieves.
	rebootHelps bool
}

func (p *plan) displaces(format string, args ...any) {
	p.displaced = append(p.displaced, fmt.Sprintf(format, args...))
}

// markBusy keeps the first error, except that one which a reboot cannot fix replaces one which it can.
func (p *plan) markBusy(err error, rebootHelps bool) {
	if p.busy == nil || p.busy.rebootHelps && !rebootHelps {
		p.busy = &busyError{err, rebootHelps}
	}
}

// planConverge plans the way to the rule's host state. It fails if another rule's claim is in the way and must stay.
func planConverge(o *observation, actions []action) (*plan, error) {
	p, err := planClaim(o, actions)
	if err != nil {
		return nil, err
	}
	// Each takeover deletes something from the records, so this loop ends.
	for len(p.conflicts) > 0 {
		if err := takeOver(o, p.conflicts); err != nil {
			return nil, err
		}
		p, err = planClaim(o, actions)
		if err != nil {
			return nil, err
		}
	}

	if o.upgradesInstaller() {
		p.displaces("another version's installer has run in this boot")
	}
	if o.installerDue {
		return p, nil
	}
	for _, a := range actions {
		if err := a.planApply(p); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// planClaim starts a plan with what the rule will hold, and with what has to be released first.
func planClaim(o *observation, actions []action) (*plan, error) {
	p := &plan{
		claim:       records.Claim{HostState: o.spec.HostState},
		keepEarlier: o.sameHostState() && !o.hasSlot,
	}
	for _, a := range actions {
		if err := a.claim(p); err != nil {
			return nil, err
		}
	}
	for _, a := range slices.Backward(actions) {
		a.planRelease(p)
	}
	sortConflicts(p.conflicts)
	return p, nil
}
