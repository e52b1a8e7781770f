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

func poolHasSlot(g gatekeeper, req request) *denial {
	pool := g.node.pools[0]
	slots := budget.Key{Kind: budget.PoolSlot, Name: pool}
	if Cordoned(g.node.Node.Node) || req.purpose == regainSlot {
		// The node is out of service already.
		slots.Kind = budget.PoolFirstInLine
	}
	most := g.ledger.MaxUnavailable(g.set, pool)
	switch {
	case most == 0:
		return g.denyIfFull(slots, because(state.PoolPaused, "%s is paused: its maxUnavailable is 0", PoolTitle(pool)))
	case showsSlot(g.node.Node) && g.ledger.Room(g.set, slots) == 0:
		// The ledger already counts a node that claims to have a slot. The claim stands only if the pool is within its budget with it.
		return nil
	case most == 1:
		return g.denyIfFull(slots, because(state.NoSlot, "every slot of %s is taken", PoolTitle(pool)))
	}
	// This holds whichever nodes fill the budget, so no waiting node is written when that changes.
	return g.denyIfFull(slots, because(state.NoSlot, "%s has no free slot; NotReady and cordoned nodes count against its maxUnavailable too", PoolTitle(pool)))
}

// belowRevisionLimit bounds the DaemonSets of a rule whose vars differ from node to node.
// Outdated revisions do not count, or a rule at its limit could never be edited.
func belowRevisionLimit(g gatekeeper, req request) *denial {
	for _, r := range req.rules {
		if r.desired == nil || r.upToDate() {
			continue
		}
		wanting := func(id string) budget.Key { return budget.Key{Kind: budget.RevisionWanted, Name: r.name, Detail: id} }
		stored := g.node.Node.State.Rules[r.name]
		freesOne := stored.Running() && !stored.Outdated && g.ledger.Count(wanting(stored.Revision)) == 1
		if g.ledger.Count(wanting(r.desired.ID)) > 0 || freesOne {
			continue
		}
		tooMany := because(state.TooManyRevisions,
			"the rule already resolves in %d ways, each a DaemonSet; make its vars differ on fewer nodes, or split it", budget.MaxRevisions)
		if denied := g.denyIfFull(budget.Key{Kind: budget.RuleWantedRevisions, Name: r.name}, tooMany); denied != nil {
			denied.blockedOn = append(denied.blockedOn, wanting(r.desired.ID))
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
		if hasStartingShare(g.node, req.purpose, r) {
			continue
		}
		full := because(state.MaxStarting, "as many nodes as maxStarting allows are starting this rule, or have failed")
		if denied := g.denyIfFull(g.node.stage.startingKey(r.name), full); denied != nil {
			return denied
		}
	}
	return nil
}

// hasStartingShare reports whether the node already counts against the rule's maxStarting. That is how a fix reaches a failed node.
func hasStartingShare(node *snapshot, asked purpose, r *ruleState) bool {
	stored := node.Node.State.Rules[r.name]
	// A disruption resumes a proven revision without asking this gate. If that does not get ready, it times out and has failed.
	onlyResumes := asked == joinDisruption && !stored.Unproven && stored.Phase != state.Failed
	return budget.CountsAsStarting(stored, node.up) && !onlyResumes
}

func takesStartingBudget(node *snapshot, asked purpose, r *ruleState) bool {
	if r.desired == nil {
		return false
	}
	// Going back to a revision that has been verified on this node tries nothing new.
	if r.isResuming() && asked != renewPod {
		return false
	}
	switch asked {
	case changeTargets:
		// A rule that was already in the disruption has its share.
		return node.stored.Disruption.Targets[r.name] == ""
	case startRule:
		// A workload that replaces nothing that works can break nothing, so it starts everywhere at once.
		return r.desired.HostState != "" || r.ready()
	case renewPod:
		return r.ready()
	}
	return true
}
