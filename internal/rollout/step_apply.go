package rollout

import (
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// Apply changes the drained host, one rule at a time and dependencies first. A one-shot pod does that, because only it is
// allowed to displace what is in the way. The node is then labelled for the rule's new revision.

func apply(e *executor, r *ruleState) cause {
	switch {
	case r.mustStop:
		return leave(e, r)
	case r.upToDate() && r.owesReboot:
		return e.rebootWhenDone(r)
	case r.intent == intentHold || r.upToDate():
		return e.keepRevision(r)
	}
	if wait := e.waitToStart(applyRule, r); wait != nil {
		return *wait
	}
	if r.desired.HostState == "" {
		e.assignRevision(r)
		return podPending
	}
	if wait := e.changeHost(r); wait != nil {
		e.hostBusy = true
		return *wait
	}
	e.assignRevision(r)
	r.progress.AppliedIn, r.progress.Unproven = e.node.bootID, true
	e.noteOwedReboot(r)
	return podPending
}

func exitApply(e *executor, targets ruleList) transition {
	switch {
	case e.disruption.RebootRule != "":
		return transition{next: state.StepReboot}
	case targets.any(func(r *ruleState) bool { return r.desired != nil && !r.upToDate() }):
		return transition{}
	}
	return transition{next: state.StepVerify}
}

// changeHost runs the one-shot pod, and returns nil once the host is ready for the revision's own pod.
func (e *executor) changeHost(r *ruleState) *cause {
	// From here on the host may have part of the new state, which must be undone if the rule leaves.
	r.progress = withoutOtherReboot(r.progress, r.desired)
	if r.progress.HostState == "" {
		r.progress.HostState = r.desired.HostState
	}
	r.progress.NeedsUndo = r.progress.NeedsUndo || r.desired.Effects().NeedsUndo
	r.progress.NeedsRestore = r.progress.NeedsRestore || r.desired.Effects().NeedsRestore
	r.progress.AppliedIn = e.node.bootID

	task := e.newHostTask(r, render.Task{Operation: render.Displace, Revision: r.desired, Incumbents: rulesToRespect(e.rules, r)}, r.desired.HostState)
	applying := because(state.Applying, "changing the host")
	switch report := e.runTask(task); report.Outcome {
	case "":
		return new(e.whileHostTaskRuns(r, task, applying))
	case protocol.Done, protocol.NeedsInstaller:
		return nil
	case protocol.NeedsBuild:
		// The rule was edited after the disruption had been committed, which no gate holds up.
		if wait := e.prepare(&building, r, e.node.buildTask(r, r.desired)); wait != nil {
			return wait
		}
		e.runAgainAfter(task, 0)
		return &applying
	case protocol.NeedsReboot:
		// A disruption that started over before its reboot came about has not had it yet.
		if r.progress.RebootedFor == r.desired.HostState && r.progress.RebootFrom != e.node.bootID {
			return new(because(state.RebootDidNotHelp, "the node has had its one reboot for this change, and still: %s", report.Message))
		}
		r.progress.RebootedFor, r.progress.RebootFrom = r.desired.HostState, e.node.bootID
		e.disruption.RebootRule = r.name
		return &applying
	default:
		return new(applyFailed(report))
	}
}

// rulesToRespect names the other rules whose holdings on the host must not be displaced.
// A rule that the disruption has stopped is not one of them, because it applies its state afresh when it starts.
func rulesToRespect(rules ruleList, r *ruleState) []string {
	var names []string
	for _, other := range rules {
		if other != r && other.holdsHost() && (other.progress.Running() || other.intent != intentRun) {
			names = append(names, other.name)
		}
	}
	return names
}
