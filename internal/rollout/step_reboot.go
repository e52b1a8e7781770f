package rollout

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// Reboot is a detour from Apply, for a module that cannot be reloaded, or from Verify, for rollout.reboot. That step has stored
// which boot is to end, and the one-shot pod refuses to act in any other, so the node reboots once however often this step is planned.

func reboot(e *executor, r *ruleState) cause {
	if r.mustStop || r.intent == intentHold || (r.upToDate() && r.name != e.disruption.RebootRule) {
		return apply(e, r)
	}
	rebooting := because(state.Rebooting, "waiting for the node to reboot")
	if r.name != e.disruption.RebootRule || e.node.bootID != r.progress.RebootFrom {
		return rebooting
	}
	// An installer may be writing a card's firmware.
	if slices.ContainsFunc(e.node.ManagedPods, isRunningInstaller) {
		return because(state.Rebooting, "the node reboots once its installers have ended")
	}
	task := e.newHostTask(r, render.Task{Operation: render.Reboot}, "")
	// The reboot itself may kill the pod. So only a failure that the pod reports counts, and even that does not end the step.
	if report := e.runTask(task); report.Outcome == protocol.Failed && report.BootID == e.node.bootID {
		return applyFailed(report)
	}
	return e.whileHostTaskRuns(r, task, rebooting)
}

func exitReboot(e *executor, _ ruleList) transition {
	if e.node.bootID == e.node.stored.Rules[e.disruption.RebootRule].RebootFrom {
		return transition{}
	}
	e.disruption.RebootRule = ""
	return transition{next: state.StepApply}
}

func isRunningInstaller(pod *corev1.Pod) bool {
	return render.Operation(pod.Labels[render.TaskLabel]) == render.Install && !podstatus.TaskEnded(pod) && podstatus.Problem(pod) == ""
}

// noteOwedReboot is for a rule that has just been given its revision under a slot.
func (e *executor) noteOwedReboot(r *ruleState) {
	if key := r.desired.SlotKey; !r.desired.Reboot {
		r.progress.Reboot = state.DeclaredReboot{}
	} else if key != r.progress.Reboot.For && (key != e.node.stored.Admitted[r.name].Key || r.progress.Reboot.For != "") {
		r.progress.Reboot = state.DeclaredReboot{For: key}
	}
}

// rebootWhenDone lets a revision with rollout.reboot do its work, and then orders the reboot.
func (e *executor) rebootWhenDone(r *ruleState) cause {
	outcome := e.keepRevision(r)
	// An installer's modules may load only after the reboot, so its pod is not waited for, unless that has work of its own.
	task, hasInstaller := installing.onRequest(e.node, r)
	installed := hasInstaller && installing.resultOf(e.node, task).Outcome == protocol.Done && !r.progress.Daemon
	switch {
	case !installed && !r.reports.Ready:
		return outcome
	case e.disruption.RebootRule != "" || e.hostBusy:
		return anotherRuleFirst
	}
	r.progress.RebootedFor, r.progress.RebootFrom, r.progress.Reboot.From = r.desired.HostState, e.node.bootID, e.node.bootID
	r.progress.Reboot.Devices = e.node.presentDevices(e.rules, r)
	e.disruption.RebootRule = r.name
	return because(state.Rebooting, "waiting for the node to reboot")
}
