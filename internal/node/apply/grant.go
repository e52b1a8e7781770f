package apply

import (
	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// grantCovers reports whether the rule has already been given a slot for what the plan displaces.
// If so, it may restore its host state by itself, as after a reboot.
func grantCovers(o *change.Observation, p *change.Plan) bool {
	return o.Persistent.Grants[o.Spec.Rule].HostState == o.Spec.HostState && !p.ExceedsGrant
}

// updateGrant records a grant if this run had a slot. Otherwise it deletes a grant that is for another host state.
func (h Host) updateGrant(o *change.Observation, p *change.Plan) error {
	grant, exists := o.Persistent.Grants[o.Spec.Rule]
	switch {
	case o.HasSlot:
		o.Persistent.Grants[o.Spec.Rule] = records.Grant{HostState: o.Spec.HostState, Addresses: p.Holding.Addresses}
	case exists && grant.HostState != o.Spec.HostState:
		delete(o.Persistent.Grants, o.Spec.Rule)
	default:
		return nil
	}
	return h.Records.SavePersistent(o.Persistent)
}
