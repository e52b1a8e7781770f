package rollout

import (
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// ensureRunning moves a rule that is not in a disruption towards its desired revision.
func (e *executor) ensureRunning(r *ruleState) cause {
	switch {
	case r.needsSlot:
		// The old revision is kept in repair meanwhile. Its health is told beside the wait.
		if r.progress.Running() && !r.upToDate() {
			e.syncPod(r)
		}
		e.resumeFormerRevision(r)
		return e.slotDenied[r.name].cause
	case r.intent == intentHold || r.upToDate():
		return e.keepRevision(r)
	}
	asked := startRule
	if r.isResuming() {
		asked = resumeRule
	}
	if wait := e.waitToStart(asked, r); wait != nil {
		e.resumeFormerRevision(r)
		return *wait
	}
	if asked == startRule {
		e.requestDryRuns(r)
	}
	e.assignRevision(r)
	return podPending
}

// resumeFormerRevision is for a rule that a disruption or a daemon's restart has stopped as a dependent, and that may not have
// its new revision yet. It gets its former one back, so that the node serves again.
func (e *executor) resumeFormerRevision(r *ruleState) {
	stopped := !r.hasPodOrLabel() && (e.node.stoppedAsDependent(r.name) || (r.progress.StoppedForDaemon && r.intent == intentRun))
	if stopped && canGoOnWithCurrent(e.rules, r) && e.checkGates(resumeRule, r) == nil {
		r.progress = withRevision(r.progress, r.current)
	}
}

// waitToStart asks the gates whether a rule may have its desired revision. While it may not, the old one is kept in repair.
func (e *executor) waitToStart(asked purpose, r *ruleState) *cause {
	wait := e.checkGates(asked, r)
	if wait != nil && r.progress.Running() {
		e.syncPod(r)
	}
	return wait
}

// assignRevision labels the node for the desired revision, so that its DaemonSet makes a pod there.
func (e *executor) assignRevision(r *ruleState) {
	if r.progress.Revision != r.desired.ID {
		e.holdTo(r, e.hadBefore(r))
	}
	r.progress = withRevision(r.progress, r.desired)
	r.progress.Kernel = e.node.kernel
	r.current, r.pod, r.reports = r.desired, nil, podstatus.Reports{}
}

// keepRevision is for a rule that has what it should, or is held at what it has.
func (e *executor) keepRevision(r *ruleState) cause {
	switch {
	case r.intent == intentHold && r.progress.Running() && r.rule != nil:
		return because(state.RevisionLost, "the DaemonSet of its revision is gone, and %s", r.hold.message)
	case r.intent == intentHold:
		return *r.hold
	}
	outcome := e.syncPod(r)
	if r.hold == nil {
		r.progress.Kernel = e.node.kernel
	} else if shouldReportHold(r) {
		return *r.hold
	}
	return outcome
}

// shouldReportHold reports whether a running rule's hold matters more than the state of its pod.
func shouldReportHold(r *ruleState) bool {
	holdsNothingBack := r.hold.reason == state.HoldLabel && r.verdict.Revision != nil && r.verdict.Revision.ID == r.progress.Revision
	return !holdsNothingBack && (r.ready() || r.verdict.Undecided() || r.lingers())
}
