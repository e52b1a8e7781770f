package rollout

import (
	"cmp"

	"github.com/hwrules/hwrules/internal/rollout/state"
)

// ensureStopped moves a rule that is not in a disruption off the node.
func (e *executor) ensureStopped(r *ruleState) cause {
	if wait := e.stopPod(r); wait != nil {
		return *wait
	}
	switch {
	// This undo needs no slot, unless the host's records turn out to hold something.
	case r.needsUndo() && !r.needsSlot:
		return e.undo(r)
	case r.intent == intentSkip:
		return skipped(r)
	case r.needsSlot:
		return e.slotDenied[r.name].cause
	case r.leavesSomethingToRestore():
		return *cmp.Or(e.restore(r), &anotherRuleFirst)
	}
	return because(state.Dependency, "a rule that it depends on is leaving or changing")
}

// stopPod takes a rule's label off the node, once its dependents have gone. It returns nil when the rule's pod has gone too.
func (e *executor) stopPod(r *ruleState) *cause {
	dependent := e.rules.find(func(other *ruleState) bool {
		return other.dependsOn(r) && other.hasPodOrLabel() && (other.mustStop || !r.stopsForDaemon)
	})
	if dependent != nil && (r.progress.Running() || r.inDisruption || r.needsUndo()) {
		if e.node.committed.exists() {
			// A ready label that is already off stays off, or the DaemonSets' pods that have left would come back.
			r.progress.Ready = r.progress.Ready && e.node.stored.Rules[r.name].Ready
		}
		return new(because(state.Dependent, "%s depends on it, and leaves first", dependent.name))
	}
	if !r.hasPodOrLabel() {
		return nil
	}
	if wait := e.awaitLeavingUsers(r); wait != nil {
		return wait
	}
	// This takes a plan of its own even if there is no pod, so that the label is known to be off before anything is undone.
	if r.progress.Running() {
		r.progress.StoppedForDaemon = r.stopsForDaemon
		if r.needsUndo() && e.node.hasOnlyUnpluggedSettings(r) {
			r.progress.AppliedIn = ""
		}
	}
	r.progress.Stopped, r.progress.Ready = true, false
	return new(because(state.PodLeaving, "its pod is stopping"))
}
