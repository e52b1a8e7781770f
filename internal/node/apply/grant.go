package apply

import (
	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// grantCovers reports whether the rule has already been given a slot for what the plan displaces.
// If so, it may restore its host state by itself, as after a reboot.
func grantCovers(o *observation, p *plan) bool {
	return o.persistent.Grants[o.spec.Rule].HostState == o.spec.HostState && !p.exceedsGrant
}

// updateGrant records a grant if this run had a slot. Otherwise it deletes a grant that is for another host state.
func (h Host) updateGrant(o *observation, p *plan) error {
	grant, exists := o.persistent.Grants[o.spec.Rule]
	switch {
	case o.hasSlot:
		o.persistent.Grants[o.spec.Rule] = records.Grant{HostState: o.spec.HostState, Addresses: p.claim.Addresses}
	case exists && grant.HostState != o.spec.HostState:
		delete(o.persistent.Grants, o.spec.Rule)
	default:
		return nil
	}
	return h.Records.SavePersistent(o.persistent)
}
