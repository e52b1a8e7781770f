package rollout

import (
	"slices"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// urgentChanges returns the changes that the annotation hwrules.io/now frees from the pool's windows. A new value frees those that
// are pending, each until it is done or edited. So an annotation that is left on a node does nothing for a later edit.
func urgentChanges(node *snapshot, rules ruleList) state.Urgent {
	former, value := node.stored.Urgent, node.Node.Annotations[label.NowAnnotation]
	if value == "" {
		// Removing it takes the request back.
		return state.Urgent{Value: former.Value}
	}
	// A damaged state has lost the last value, so this one may be old.
	isNew := value != former.Value && node.Node.StateErr == nil
	urgent := state.Urgent{Value: value, Targets: map[string]string{}}
	for _, r := range rules {
		target, wasUrgent := former.Targets[r.name]
		if r.hasPendingChange() && (isNew || (wasUrgent && target == r.target())) {
			urgent.Targets[r.name] = r.target()
		}
	}
	return urgent
}

// hasPendingChange includes a change that may yet turn out to need a slot, as a first load can.
func (r *ruleState) hasPendingChange() bool {
	return r.needsSlot || (r.desired != nil && (!r.upToDate() || !r.ready())) || (r.beingRemoved() && r.needsCleanup())
}

// target is the revision that a rule is to get, or "" for none.
func (r *ruleState) target() string {
	if r.desired == nil {
		return ""
	}
	return r.desired.ID
}

// areUrgent reports whether each rule is urgent, or only has to stop for one that is.
func (g gatekeeper) areUrgent(rules ruleList) bool {
	urgent := g.rules.filter(func(r *ruleState) bool {
		_, listed := g.urgent.Targets[r.name]
		return listed
	})
	dependents := g.rules.dependentsOf(urgent).filter((*ruleState).upToDate)
	return len(urgent) > 0 && !rules.any(func(r *ruleState) bool { return !slices.Contains(urgent, r) && !slices.Contains(dependents, r) })
}
