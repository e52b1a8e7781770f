package rollout

import (
	"cmp"
	"strings"
	"time"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

const (
	// minPodAge keeps a fault that comes straight back from replacing pods in a tight loop.
	minPodAge = 5 * time.Second
	// schedulingTimeout gives the pod before this one time to give up its port or device.
	schedulingTimeout = 3 * time.Minute
)

// syncPod looks after a running rule: it says what its pod reports, and restarts the pod where that helps.
func (e *executor) syncPod(r *ruleState) cause {
	r.health = cmp.Or(e.restoreAfterEdit(r), e.prepareOnRequest(r))
	outcome := e.describePod(r)
	switch {
	case r.health != nil:
		return *r.health
	case r.pod == nil || outcome.reason == state.NodeDown:
		return outcome
	case r.outlivedDaemon && r.inDisruption:
		// A rule that is being changed keeps its label, so its next pod does the waiting.
		if !r.daemons.any(func(daemon *ruleState) bool { return !daemon.ready() }) {
			r.noteDaemonsRun()
			e.Delete = append(e.Delete, r.pod)
		}
		return outcome
	case outcome.reason == state.Drifted:
		e.restartPod(r)
		return outcome
	}
	if e.node.retried() && !r.reports.Ready && !r.daemonMayRun(e.node) {
		e.Delete = append(e.Delete, r.pod)
	} else if e.podIsOutdated(r) {
		return e.replacePod(r)
	}
	return outcome
}

// healthOf says why a rule's running revision is not well, whatever else the rule waits for. It returns nil if it is, or does not run.
func (e *executor) healthOf(r *ruleState) *cause {
	if !r.progress.Running() {
		return nil
	}
	if r.reports.Ready {
		return cmp.Or(r.withoutDaemon, e.ailmentOf(r))
	}
	// A pod that asks for a slot, a task or another kernel's driver has not failed.
	if outcome := r.reports.Apply.Outcome; r.health == nil && isFailure(r.reports.Apply) && outcome != protocol.Failed {
		return &podPending
	}
	return cmp.Or(r.health, new(e.describePod(r)))
}

// describePod says where a running rule stands by its pod.
func (e *executor) describePod(r *ruleState) cause {
	switch {
	case r.reports.Ready:
		return *cmp.Or(r.withoutDaemon, &cause{reason: state.Verified})
	case !e.node.up:
		return nodeDown
	case r.pod == nil:
		return *cmp.Or(e.node.podRejection(PodKind{Rule: r.name, Revision: r.progress.Revision}), &podPending)
	case r.reports.Drift.Outcome != "":
		return cause{state.Drifted, r.reports.Drift.Message}
	}

	apply, conflicts := r.reports.Apply, e.rules.conflictsOf(r)
	schedulingDeadline := r.pod.CreationTimestamp.Add(schedulingTimeout)
	switch {
	case len(conflicts) > 0:
		return because(state.Conflict, "%s was there first: %s", strings.Join(conflicts, " and "), apply.Message)
	case apply.Outcome == protocol.NeedsSlot && r.hold != nil:
		return *r.hold
	case apply.Outcome == protocol.NeedsSlot && !r.needsSlot:
		// The rule that was in its way has only just left. The next plan sees that it needs a slot.
		return podPending
	case isFailure(apply):
		return applyFailed(apply)
	case r.reports.AwaitsDaemon != "" && !podstatus.SidecarIsFailing(r.pod):
		return cause{state.AwaitsDaemon, r.reports.AwaitsDaemon}
	case podstatus.Unschedulable(r.pod) && e.node.Now.Before(schedulingDeadline):
		e.requeueAt(schedulingDeadline)
		return podPending
	}
	if problem := podstatus.Problem(r.pod); problem != "" {
		return cause{state.PodFailing, problem}
	}
	if podstatus.NeverStarted(r.pod) && r.rule != nil {
		// The kubelet reports a volume that it cannot mount only in Events.
		deadline := r.pod.CreationTimestamp.Add(r.rule.Timeout)
		if !e.node.Now.Before(deadline) {
			return because(state.PodFailing, "pod %s has not started within %s; describe it to see why, and raise rollout.timeout if its image is only slow to pull",
				r.pod.Name, r.rule.Timeout)
		}
		e.requeueAt(deadline)
	}
	return podPending
}

// podIsOutdated reports whether a pod has the right revision but an old template, and can be replaced without a disruption.
func (e *executor) podIsOutdated(r *ruleState) bool {
	if !r.upToDate() || r.hold != nil || r.daemonMayRun(e.node) {
		return false
	}
	// If a policy strips the annotation, it would strip a new pod's too.
	template, known := r.pod.Annotations[render.TemplateAnnotation]
	return known && template != e.planner.DaemonSet(r.desired).Spec.Template.Annotations[render.TemplateAnnotation]
}

func (e *executor) replacePod(r *ruleState) cause {
	if message := e.node.DaemonSetErrors[render.DaemonSetName(r.name, r.desired.ID)]; message != "" {
		// The DaemonSet could not be updated, so a new pod would come from the old template again.
		e.requeueAt(e.node.Now.Add(RejectionLifetime))
		return cause{state.Rejected, message}
	}
	if wait := e.checkGates(renewPod, r); wait != nil {
		return *wait
	}
	r.progress.Ready = false
	e.requestDryRuns(r)
	e.restartPod(r)
	return because(state.Replacing, "its pod is being replaced by one from the new template")
}

// restartPod deletes the pod, so that its DaemonSet makes another.
func (e *executor) restartPod(r *ruleState) {
	earliest := r.pod.CreationTimestamp.Add(minPodAge)
	switch {
	case r.daemonMayRun(e.node):
	case e.node.Now.Before(earliest):
		e.requeueAt(earliest)
	default:
		e.Delete = append(e.Delete, r.pod)
	}
}
