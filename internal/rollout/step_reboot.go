package rollout

import (
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// Reboot is a detour from Apply, for a module that cannot be reloaded. Apply has stored which boot is to end,
// and the one-shot pod refuses to act in any other, so the node reboots once however often this step is planned.

func reboot(e *executor, r *ruleState) cause {
	if r.mustStop || r.intent == intentHold || r.upToDate() {
		return apply(e, r)
	}
	rebooting := because(state.Rebooting, "waiting for the node to reboot")
	if r.name != e.disruption.RebootRule || e.node.bootID != r.progress.RebootFrom {
		return rebooting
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
