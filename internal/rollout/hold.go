package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// holdOn says why the node must keep what it has of a rule, if it must.
func (r *round) holdOn(it *item) state.Status {
	kernel := r.Node.Status.NodeInfo.KernelVersion
	switch {
	case r.labelsLost:
		return status(state.Held, state.LabelsLost, "the node has lost the label %s, so its device labels mean nothing; check NFD and hwrules-source", label.Scanned)
	case it.verdict.Undecided():
		return state.Status{Phase: state.Held, Reason: state.Reason(it.verdict.Reason.String()), Message: it.verdict.Message()}
	case r.rejection(it) != "":
		r.recheckAt(r.Now.Add(RejectionLifetime))
		return status(state.Held, state.Rejected, "%s", r.rejection(it))
	case it.verdict.Reason != evaluate.Matches && r.brokenSuccessor(it) != "":
		return status(state.Held, state.Successor, "%s is to take its place, but cannot be started here", r.brokenSuccessor(it))
	case it.verdict.Reason == evaluate.RequirementUnmet && r.keptRequirement(it) != nil:
		return r.keptRequirement(it).hold
	case r.onHold && it.entry.Kernel == kernel:
		return status(state.Held, state.HoldLabel, "the node is labelled %s=true", label.Hold)
	}
	return state.Status{}
}

// heldKernel is the kernel under which the hold label keeps the rule as it is.
func (r *round) heldKernel(it *item) string {
	kernel := r.Node.Status.NodeInfo.KernelVersion
	if !r.onHold {
		return kernel
	}
	return cmp.Or(it.entry.Kernel, r.kernelLeftBehind(it), kernel)
}

// kernelLeftBehind returns the former kernel if the change of kernel may be what calls for a rule that is new to the node.
// Once any rule has been found right for the present kernel, that is so only of one that replaces a rule which has not.
func (r *round) kernelLeftBehind(newcomer *item) string {
	former, caughtUp := "", false
	for _, other := range r.items {
		switch entry := r.before.Rules[other.name]; {
		case !entry.Running() || entry.Kernel == "":
		case entry.Kernel == r.Node.Status.NodeInfo.KernelVersion:
			caughtUp = true
		case newcomer.rule != nil && r.succeeds(newcomer, other):
			return entry.Kernel
		default:
			former = entry.Kernel
		}
	}
	if caughtUp {
		return ""
	}
	return former
}

// RejectionLifetime is how long a refused DaemonSet is left untried, in case a policy or quota was the cause.
const RejectionLifetime = time.Minute

func (r *round) rejection(it *item) string {
	if len(r.DaemonSetErrors) == 0 || it.verdict == nil || it.verdict.Revision == nil || it.verdict.Revision.ID == it.entry.Revision {
		return ""
	}
	return r.DaemonSetErrors[render.DaemonSetName(it.name, it.verdict.Revision.ID)]
}

// brokenSuccessor names a rule that would replace the item, were it not broken on this node.
func (r *round) brokenSuccessor(it *item) string {
	for _, other := range r.items {
		if other.verdict == nil || (other.verdict.Reason != evaluate.Unresolved && r.rejection(other) == "") {
			continue
		}
		if r.leavesModeOf(it, other) || (it.verdict.Reason == evaluate.Outranked && it.verdict.Detail == other.name) {
			return other.name
		}
	}
	return ""
}

// keptRequirement returns a requirement that stays for want of a successor, if the item lacks nothing else.
// What serves on it, such as a driver's device plugin, stays with it.
func (r *round) keptRequirement(it *item) (kept *item) {
	for _, alternatives := range it.rule.Requires {
		i := slices.IndexFunc(r.items, func(other *item) bool {
			return slices.Contains(alternatives, other.name) && (other.aim == aimRun || other.keptByHold())
		})
		if i < 0 {
			return nil
		}
		if r.items[i].hold.Reason == state.Successor {
			kept = r.items[i]
		}
	}
	return kept
}
