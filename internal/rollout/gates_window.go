package rollout

import (
	"slices"

	"github.com/hwrules/hwrules/internal/rollout/state"
)

// windowIsOpen lets a disruption begin. One that has begun finishes, and is mended, at any time, but takes in no unrelated change.
func windowIsOpen(g gatekeeper, req request) *denial {
	if req.purpose != takeSlot && g.belongToDisruption(req.rules) {
		return nil
	}
	return g.closedWindow(req.rules)
}

// windowAllowsEvictions lets a node keep its slot after the window has closed only while it may yet do without a first eviction.
func windowAllowsEvictions(g gatekeeper, req request) *denial {
	closed := g.closedWindow(req.rules)
	if closed == nil {
		return nil
	}
	waiting := rulesThatWait(g.rules, req.rules)
	for _, pod := range drainScope(g.node, g.rules, req.rules).Pods(g.node.OtherPods) {
		if pod.DeletionTimestamp == nil && !mayFinish(g.node, waiting, pod) {
			return closed
		}
	}
	return nil
}

// closedWindow returns nil if the rules may disturb the node's users now.
func (g gatekeeper) closedWindow(rules ruleList) *denial {
	// A node that is starting up has no users to disturb.
	if g.node.startupTaint != "" || g.areUrgent(rules) {
		return nil
	}
	for _, pool := range g.node.evaluation.Pools {
		if window := pool.NextOpening(g.node.Now); window.ClosedAt(g.node.Now) {
			why := because(state.WindowClosed, "the next window of pool %s opens at %s", pool.Name, window.Opens.Format(state.TimeLayout))
			return &denial{cause: why, until: window.Opens}
		}
	}
	return nil
}

// belongToDisruption reports whether each rule is one that the node's slot is for, or is tied to one, directly or not,
// by depending on it or by replacing it. The disruption may be unable to end without such a rule.
func (g gatekeeper) belongToDisruption(rules ruleList) bool {
	tied := g.rules.filter(func(r *ruleState) bool {
		_, targeted := g.node.stored.Disruption.Targets[r.name]
		return targeted
	})
	for i := 0; i < len(tied); i++ {
		for _, other := range g.rules {
			r := tied[i]
			if !slices.Contains(tied, other) && (r.dependsOn(other) || other.dependsOn(r) || r.replaces(other) || other.replaces(r)) {
				tied = append(tied, other)
			}
		}
	}
	return !rules.any(func(r *ruleState) bool { return !slices.Contains(tied, r) })
}
