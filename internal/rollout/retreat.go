package rollout

import (
	"slices"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// markStopping finds the items whose pods must be off now: for their own sake, or for that of a dependency.
func (r *round) markStopping() {
	var causes []*item
	for _, it := range r.items {
		switch {
		case it.targeted:
			it.stopping = r.inStep(it, state.StepLeave, state.StepUndo) || (it.departing() && r.after.Change.Step != state.StepDrain)
		case it.disruptive && r.daemonRuns(it):
		default:
			own := !it.disruptive && (it.departing() || it.needsUndo())
			it.stopping = own || slices.ContainsFunc(causes, it.dependsOn)
		}
		if it.stopping && (it.present() || !it.departing()) {
			causes = append(causes, it)
		}
	}
}

// retreat takes a stopping item one step off the node. Dependents have had their turn before it.
func (r *round) retreat(it *item) {
	if !it.stopping {
		return
	}
	if dependent := r.dependent(it, (*item).onNode); dependent != nil && (it.entry.Running() || it.targeted || it.needsUndo()) {
		it.entry.Status = status(state.Leaving, state.Dependent, "%s depends on it, and leaves first", dependent.name)
		return
	}
	if it.onNode() {
		// Even with no pod in sight, the label must be seen to be off before anything is undone.
		it.entry.Stopped, it.entry.Ready = true, false
		it.entry.Status = status(state.Leaving, state.PodLeaving, "its pod is stopping")
		return
	}

	switch {
	case it.needsUndo() && (r.inStep(it, state.StepUndo) || (!it.targeted && !it.disruptive)):
		r.undo(it)
	case it.aim == aimSkip:
		it.entry.Status = skipped(it)
	case it.targeted:
		it.entry.Status = changing
	case !it.disruptive:
		it.entry.Status = waiting(state.Dependency, "a rule that it depends on is leaving or changing")
	}
}

func skipped(it *item) state.Status {
	return status(state.Skipped, state.SkipLabel, "the node is labelled %s=true", it.verdict.SkippedBy)
}

var changing = waiting(state.Changing, "another part of the node's change comes first")

func (r *round) dependent(it *item, test func(*item) bool) *item {
	for _, other := range r.items {
		if other.dependsOn(it) && test(other) {
			return other
		}
	}
	return nil
}

// undo runs without a slot too, when nothing is known to be applied: the host's records have the last word.
func (r *round) undo(it *item) {
	if dependent := r.dependent(it, (*item).needsUndo); dependent != nil {
		it.entry.Status = status(state.Leaving, state.Dependent, "%s depends on it, and is undone first", dependent.name)
		return
	}
	it.entry.Status = status(state.Leaving, state.Undoing, "undoing its changes to the host")
	task := render.Task{Action: render.Undo, Slot: it.targeted, Unload: it.rule.Spec.Rollout.Unload}
	switch report := r.runTask(it, task, it.entry.HostState); {
	case report.Outcome == "":
	case report.Outcome == protocol.Done:
		it.entry = state.Rule{Status: changing}
	case report.Outcome == protocol.NeedsSlot && !it.targeted:
		it.entry.AppliedIn = r.boot
	default:
		it.entry.Status = failure(report)
	}
}
