package rollout

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hwrules/hwrules/internal/rollout/state"
)

const (
	maxRevisions = 64
	// The default maxStarting is a quarter of a rule's nodes, and at least this.
	leastDefaultStarting = 3
)

// Limit returns how many of a PoolSlot, RuleStarting or RuleRevision may be taken at once.
func (p *Planner) Limit(ledger *Ledger, resource Key) int {
	switch resource.Kind {
	case PoolSlot:
		for _, pool := range p.set.Pools {
			if pool.Name == resource.Name && pool.Spec.MaxUnavailable != nil {
				return share(pool.Spec.MaxUnavailable, ledger.Count(Key{Kind: PoolMember, Name: pool.Name}))
			}
		}
		return 1
	case RuleStarting:
		members := ledger.Count(Key{Kind: RuleMember, Name: resource.Name})
		if rule := p.set.Rule(resource.Name); rule != nil && rule.Spec.Rollout.MaxStarting != nil {
			return share(rule.Spec.Rollout.MaxStarting, members)
		}
		return max(leastDefaultStarting, members/4)
	default:
		return maxRevisions
	}
}

// Room returns how many more of a limited resource may be taken.
func (p *Planner) Room(ledger *Ledger, resource Key) int {
	return p.Limit(ledger, resource) - ledger.Count(resource)
}

// share rounds a percentage down, but to 0 only if it is 0%. An unreadable budget allows nothing.
func share(budget *intstr.IntOrString, total int) int {
	allowed, err := intstr.GetScaledValueFromIntOrPercent(budget, total, false)
	if err != nil {
		return 0
	}
	if percent, _ := intstr.GetScaledValueFromIntOrPercent(budget, 100, false); percent > 0 {
		return max(allowed, 1)
	}
	return 0
}

// full reports whether a resource has no room, and if so asks for the node to be planned again once it has.
func (r *round) full(resource Key) bool {
	if r.planner.Room(r.ledger, resource) > 0 {
		return false
	}
	r.decision.BlockedOn = append(r.decision.BlockedOn, resource)
	return true
}

// slotWait says why the node cannot have a slot of its pool, if it cannot.
func (r *round) slotWait() (state.Status, bool) {
	if len(r.pools) > 1 {
		return waiting(state.SeveralPools, "the node is in pools %s, so it is never disrupted; make their selectors exclusive",
			strings.Join(r.pools, " and ")), true
	}
	slot := Key{Kind: PoolSlot, Name: r.pools[0]}
	switch {
	case !r.full(slot):
		return state.Status{}, false
	case r.planner.Limit(r.ledger, slot) == 0:
		return waiting(state.PoolPaused, "%s is paused: its maxUnavailable is 0", PoolTitle(slot.Name)), true
	}
	return waiting(state.NoSlot, "every slot of %s is taken", PoolTitle(slot.Name)), true
}

// startingWait says why the node cannot become one more on which the rule is unverified, if it cannot.
func (r *round) startingWait(it *item) (state.Status, bool) {
	if !r.up {
		return nodeDown, true
	}
	if unverified(r.before.Rules[it.name], r.up) {
		return state.Status{}, false
	}
	if r.full(Key{Kind: RuleStarting, Name: it.name}) {
		return waiting(state.MaxStarting, "as many nodes as maxStarting allows are starting this rule, or have failed"), true
	}
	return state.Status{}, false
}

// revisionWait says why the wanted revision cannot have a DaemonSet, if it cannot.
func (r *round) revisionWait(it *item) (state.Status, bool) {
	exists := r.ledger.Count(Key{RevisionUser, it.name, it.want.ID}) > 0
	// Without this exchange, a rule at its limit could never be edited.
	freesOne := it.entry.Running() && r.ledger.Count(Key{RevisionUser, it.name, it.entry.Revision}) == 1
	if exists || freesOne || !r.full(Key{Kind: RuleRevision, Name: it.name}) {
		return state.Status{}, false
	}
	return waiting(state.TooManyRevisions,
		"the rule already resolves in %d ways, each a DaemonSet; make its vars differ on fewer nodes, or split it", maxRevisions), true
}

var nodeDown = waiting(state.NodeDown, "the node is not Ready")

// PoolTitle names a pool in a sentence.
func PoolTitle(name string) string {
	if name == "" {
		return "the default pool"
	}
	return fmt.Sprintf("pool %s", name)
}

// PoolNames lists the pools, the default one first.
func (p *Planner) PoolNames() []string {
	names := []string{""}
	for _, pool := range p.set.Pools {
		names = append(names, pool.Name)
	}
	return names
}
