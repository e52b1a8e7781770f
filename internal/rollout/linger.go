package rollout

import (
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// A rule lingers when its device has gone while a pod holds it. It no longer matches, but its own pod must be there when the
// device returns: a program that looks for the device's node before that is made may never look again. Lingering is a hold
// that keeps nothing but the pod. The rule is not ready, and nothing waits for it.

// whyLingers returns the hold of a rule that lingers, or nil.
func whyLingers(node *snapshot, rules ruleList, r *ruleState) *cause {
	serves := r.progress.Running() && r.current != nil && r.current.Expose != nil
	// A disruption that is past its drain has seen the rule's users off.
	mayLinger := r.verdict.DeviceLost && serves && !node.committed.covers(r.name)
	if !mayLinger || rules.any(r.isInTheWayOf) {
		return nil
	}
	return new(because(state.DeviceLost, "its device is gone, and its pod stays for as long as another pod holds that device"))
}

func (r *ruleState) lingers() bool { return r.hold != nil && r.hold.reason == state.DeviceLost }

// isInTheWayOf reports whether a rule that applies cannot run beside this one's pod. A resource has one plugin on a node.
func (r *ruleState) isInTheWayOf(other *ruleState) bool {
	if other.verdict == nil || !other.verdict.Applies() {
		return false
	}
	expose := other.rule.Spec.Expose
	return other.replaces(r) || (expose != nil && ruleset.Resource(expose) == ruleset.Resource(r.current.Expose))
}
