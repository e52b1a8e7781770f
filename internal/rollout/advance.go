package rollout

import (
	"slices"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// advance takes an item one step towards running what it should. Dependencies have had their turn before it.
func (r *round) advance(it *item) {
	switch {
	case it.stopping:
	case r.inStep(it, state.StepDrain):
		it.entry.Status = waiting(state.Draining, "draining the node")
	case it.disruptive && !it.targeted:
		// aimChange has said what it waits for. The old revision is kept in repair meanwhile.
		if !it.current() && it.entry.Running() {
			wait := it.entry.Status
			r.tend(it)
			it.entry.Status = wait
		}
	case it.aim == aimNothing:
		if it.entry.Status = it.hold; it.entry.Running() {
			it.entry.Status = status(state.Held, state.RevisionLost, "the DaemonSet of its revision is gone, and %s", it.hold.Message)
		}
	case it.current():
		r.tend(it)
		if !it.held() {
			it.entry.Kernel = r.Node.Status.NodeInfo.KernelVersion
		} else if r.worthHolding(it) {
			it.entry.Status = it.hold
		}
	case r.inStep(it, state.StepReboot):
		r.reboot(it)
	default:
		r.begin(it)
	}
}

// worthHolding reports whether the hold is the thing to say about a running rule.
func (r *round) worthHolding(it *item) bool {
	unchanged := it.hold.Reason == state.HoldLabel && it.verdict.Revision != nil && it.verdict.Revision.ID == it.entry.Revision
	return !unchanged && (it.entry.Ready || it.verdict.Undecided())
}

// begin gives the node the wanted revision, once nothing stands in the way.
func (r *round) begin(it *item) {
	if wait, blocked := r.beginWait(it); blocked {
		if it.entry.Running() {
			r.tend(it)
		}
		it.entry.Status = wait
		return
	}
	displaces := it.targeted && it.want.HostState != ""
	if displaces && !r.displace(it) {
		r.displacing = true
		return
	}
	it.give(it.want)
	it.entry.Kernel = r.Node.Status.NodeInfo.KernelVersion
	if displaces {
		it.entry.AppliedIn, it.entry.Unproven = r.boot, true
	}
}

func (r *round) beginWait(it *item) (state.Status, bool) {
	for _, other := range r.items {
		if other.present() && !it.entry.Running() && other.aim != aimRun && r.succeeds(it, other) {
			return waiting(state.Predecessor, "%s must leave first", other.name), true
		}
	}
	for _, name := range r.needs(it) {
		if need := r.item(name); need == nil || !need.entry.Ready || need.stopping {
			return waiting(state.Dependency, "it needs %s, which is not ready", name), true
		}
	}
	if it.targeted {
		return changing, r.displacing || r.after.Change.RebootRule != ""
	}
	if wait, blocked := r.revisionWait(it); blocked {
		return wait, true
	}
	// A new workload can break nothing, so it starts everywhere at once.
	if it.want.HostState != "" || it.entry.Ready {
		return r.startingWait(it)
	}
	return state.Status{}, false
}

// displace converges the host under the slot, and reports whether the revision's pod can start.
func (r *round) displace(it *item) bool {
	// From here on the host may have part of the new state, which leaving must undo.
	if it.entry.HostState == "" {
		it.entry.HostState = it.want.HostState
	}
	it.entry.TakesDevices = it.entry.TakesDevices || it.want.VFIO != nil
	it.entry.AppliedIn = r.boot
	it.forgetOtherReboot(it.want)
	it.entry.Status = status(state.Starting, state.Applying, "changing the host")

	task := render.Task{Action: render.Displace, Revision: it.want}
	for _, other := range r.items {
		// A rule that the change has stopped converges afresh when it starts, so its old claim gives way.
		if other != it && other.claimsHost() && (other.entry.Running() || other.aim != aimRun) {
			task.Incumbents = append(task.Incumbents, other.name)
		}
	}
	switch report := r.runTask(it, task, it.want.HostState); {
	case report.Outcome == "":
	case slices.Contains([]protocol.Outcome{protocol.Done, protocol.NeedsInstaller}, report.Outcome):
		return true
	case report.Outcome != protocol.NeedsReboot:
		it.entry.Status = failure(report)
	// A change that began again before its reboot came about has not had it.
	case it.entry.RebootedFor == it.want.HostState && it.entry.RebootFrom != r.boot:
		it.entry.Status = status(state.Failed, state.RebootDidNotHelp, "the node has had its one reboot for this change, and still: %s", report.Message)
	default:
		it.entry.RebootedFor, it.entry.RebootFrom = it.want.HostState, r.boot
		r.after.Change.RebootRule = it.name
	}
	return false
}

// reboot orders the reboot that an earlier round recorded. The pod refuses to act in any other boot.
func (r *round) reboot(it *item) {
	it.entry.Status = status(state.Starting, state.Rebooting, "waiting for the node to reboot")
	if it.name != r.after.Change.RebootRule || r.boot != it.entry.RebootFrom {
		return
	}
	// The reboot itself may kill the pod, so a failure here is reported but ends nothing.
	if report := r.runTask(it, render.Task{Action: render.Reboot}, ""); report.Outcome == protocol.Failed && report.BootID == r.boot {
		it.entry.Status = failure(report)
	}
}

func failure(report protocol.Report) state.Status {
	return state.Status{Phase: state.Failed, Reason: state.ApplyFailed, Message: report.Message}
}
