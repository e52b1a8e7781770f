package rollout

import (
	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// denyIfFull returns nil if a budget has room. Otherwise the node is planned again once it has.
func (g gatekeeper) denyIfFull(key budget.Key, why cause) *denial {
	if g.ledger.Room(g.set, key) > 0 {
		return nil
	}
	return &denial{cause: why, blockedOn: []budget.Key{key}}
}

func poolHasSlot(g gatekeeper, _ request) *denial {
	slots := budget.Key{Kind: budget.PoolSlot, Name: g.node.pools[0]}
	if g.ledger.Limit(g.set, slots) == 0 {
		return g.denyIfFull(slots, because(state.PoolPaused, "%s is paused: its maxUnavailable is 0", PoolTitle(slots.Name)))
	}
	return g.denyIfFull(slots, because(state.NoSlot, "every slot of %s is taken", PoolTitle(slots.Name)))
}

// belowRevisionLimit bounds the DaemonSets of a rule whose vars differ from node to node.
func belowRevisionLimit(g gatekeeper, req request) *denial {
	for _, r := range req.rules {
		if r.desired == nil {
			continue
		}
		usersOf := func(id string) int {
			return g.ledger.Count(budget.Key{Kind: budget.RevisionUser, Name: r.name, Detail: id})
		}
		// A node that is its revision's last user may exchange it for a new one. Otherwise a rule at its limit could never be edited.
		if usersOf(r.desired.ID) > 0 || (r.progress.Running() && usersOf(r.progress.Revision) == 1) {
			continue
		}
		tooMany := because(state.TooManyRevisions,
			"the rule already resolves in %d ways, each a DaemonSet; make its vars differ on fewer nodes, or split it", budget.MaxRevisions)
		if denied := g.denyIfFull(budget.Key{Kind: budget.RuleRevision, Name: r.name}, tooMany); denied != nil {
			return denied
		}
	}
	return nil
}

// belowMaxStarting bounds the nodes on which a rule is unverified, so that a bad revision reaches only a few.
func belowMaxStarting(g gatekeeper, req request) *denial {
	for _, r := range req.rules {
		if !takesStartingBudget(g.node, req.purpose, r) {
			continue
		}
		// A node that is down would keep its share of the budget without verifying anything.
		if !g.node.up {
			return &denial{cause: nodeDown}
		}
		if budget.CountsAsStarting(g.node.stored.Rules[r.name], g.node.up) {
			continue
		}
		full := because(state.MaxStarting, "as many nodes as maxStarting allows are starting this rule, or have failed")
		if denied := g.denyIfFull(budget.Key{Kind: budget.RuleStarting, Name: r.name}, full); denied != nil {
			return denied
		}
	}
	return nil
}

func takesStartingBudget(node *snapshot, asked purpose, r *ruleState) bool {
	if r.desired == nil {
		return false
	}
	switch asked {
	case changeTargets:
		// A rule that was already in the disruption has its share.
		return node.stored.Disruption.Targets[r.name] == ""
	case startRule:
		// A workload that replaces nothing that works can break nothing, so it starts everywhere at once.
		return r.desired.HostState != "" || r.progress.Ready
	case renewPod:
		return r.progress.Ready
	}
	return true
}
