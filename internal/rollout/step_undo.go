package rollout

import (
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// Undo takes back what the leaving rules did to the host, dependents first.

func leaveAndUndo(e *executor, r *ruleState) cause {
	if !r.needsUndo() {
		return leave(e, r)
	}
	if wait := e.stopPod(r); wait != nil {
		return *wait
	}
	return e.undo(r)
}

func exitUndo(_ *executor, targets ruleList) transition {
	if targets.any((*ruleState).needsUndo) {
		return transition{}
	}
	return transition{next: state.StepApply}
}

// undo runs a one-shot pod that undoes a stopped rule. Outside a disruption, that pod takes nothing away that is in use.
func (e *executor) undo(r *ruleState) cause {
	if dependent := e.rules.find(func(other *ruleState) bool { return other.dependsOn(r) && other.needsUndo() }); dependent != nil {
		return because(state.Dependent, "%s depends on it, and is undone first", dependent.name)
	}
	task := render.Task{Operation: render.Undo, Slot: r.inDisruption, Unload: r.rule.Spec.Rollout.Unload, Incumbents: rulesWithHoldings(e.rules, r)}
	task.Unplugged = e.node.settingsAreUnplugged(r)
	task = e.newHostTask(r, task, r.progress.HostState)
	undoing := because(state.Undoing, "undoing its changes to the host")
	switch report := e.runTask(task); {
	case report.Outcome == "":
		return e.whileHostTaskRuns(r, task, undoing)
	case report.Outcome == protocol.Done:
		r.progress = state.Rule{}
		return anotherRuleFirst
	case report.Outcome == protocol.NeedsSlot && !r.inDisruption:
		// The host has something after all. Recording that makes the next plan ask for a slot.
		r.progress.AppliedIn = e.node.bootID
		return undoing
	default:
		return applyFailed(report)
	}
}

// rulesWithHoldings names the other rules that the node still has a host state of. Any further holding in the host's records
// is left from a rule that was renamed or deleted, and holds nothing.
func rulesWithHoldings(rules ruleList, r *ruleState) []string {
	var names []string
	for _, other := range rules {
		hasHostState := other.progress.HostState != "" || (other.desired != nil && other.desired.HostState != "")
		if other != r && hasHostState && !other.removed() {
			names = append(names, other.name)
		}
	}
	return names
}
