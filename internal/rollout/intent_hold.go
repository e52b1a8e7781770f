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

// RejectionLifetime is how long a refused DaemonSet is left untried, in case a policy or quota was the cause.
const RejectionLifetime = time.Minute

// whyHeld says why the node must keep what it has of a rule, whatever the documents say. It returns nil if it need not.
func whyHeld(node *snapshot, rules ruleList, r *ruleState) *cause {
	if node.labelsLost() {
		return new(because(state.LabelsLost, "the node has lost the label %s, so its device labels mean nothing; check NFD and hwrules-source", label.Scanned))
	}
	if hold := node.stageHold(r.name); hold != nil {
		return hold
	}
	if r.verdict.Undecided() {
		return &cause{undecidedReasons[r.verdict.Reason], r.verdict.Message()}
	}
	if r.verdict.AwaitsScan && r.progress.Revision == "" {
		return new(because(state.NotScanned, "it applies only because a device is absent, so it waits for hwrules-source to set the label %s", label.Scanned))
	}
	if hold := holdForLostDaemon(node, rules, r); hold != nil {
		return hold
	}
	if hold := whyCannotRun(node, r); hold != nil {
		return hold
	}
	if successor := brokenSuccessor(node, rules, r); successor != nil {
		return new(because(state.Successor, "%s is to take its place, but cannot be started here", successor.name))
	}
	if requirement := requirementWithBrokenSuccessor(rules, r); requirement != nil {
		return requirement.hold
	}
	// A new kernel ends the label's hold, since the old driver would not load.
	if node.hasHoldLabel && r.heldUnder == node.kernel {
		return new(because(state.HoldLabel, "the node is labelled %s=true", label.Hold))
	}
	return nil
}

// holdForLostDaemon holds a driver daemon that has no document, and the rules that it needs. The document of a running daemon
// stays in force when it is deleted, so it can only have been lost, as in a restore. Stopping the daemon would change the host.
func holdForLostDaemon(node *snapshot, rules ruleList, r *ruleState) *cause {
	if !r.progress.Running() {
		return nil
	}
	daemon := rules.find(func(other *ruleState) bool {
		if other.rule != nil || other.current == nil || !other.progress.Daemon || !other.progress.Running() {
			return false
		}
		return !node.skips(other.name) && slices.Contains(withAllItWaitsFor(rules, other), r)
	})
	if daemon == nil {
		return nil
	}
	return new(because(state.DocumentMissing, "the document of %s is gone, and its driver daemon runs; restore the document, or skip that rule on the node", daemon.name))
}

// withAllItWaitsFor goes by the revisions that the node has, and so needs no documents.
func withAllItWaitsFor(rules ruleList, r *ruleState) ruleList {
	found := ruleList{r}
	for i := 0; i < len(found); i++ {
		if found[i].current == nil {
			continue
		}
		for _, name := range found[i].current.StartsAfter {
			if needed := rules.named(name); needed != nil && !slices.Contains(found, needed) {
				found = append(found, needed)
			}
		}
	}
	return found
}

var undecidedReasons = map[evaluate.Reason]state.Reason{
	evaluate.CELError:           state.CELError,
	evaluate.Unresolved:         state.Unresolved,
	evaluate.DependsOnUndecided: state.DependsOnUndecided,
}

// whyCannotRun says what rules out the revision that the node would move to, or returns nil.
func whyCannotRun(node *snapshot, r *ruleState) *cause {
	if r.verdict == nil || r.verdict.Revision == nil || r.verdict.Revision.ID == r.progress.Revision {
		return nil
	}
	if message := node.DaemonSetErrors[render.DaemonSetName(r.name, r.verdict.Revision.ID)]; message != "" {
		return &cause{state.Rejected, message}
	}
	return whyUnsupported(node.Node.Node, r.verdict.Revision)
}

// brokenSuccessor returns a rule that would replace one that no longer matches, if only it could be started on this node.
func brokenSuccessor(node *snapshot, rules ruleList, r *ruleState) *ruleState {
	if r.verdict.Reason == evaluate.Matches {
		return nil
	}
	return rules.find(func(other *ruleState) bool {
		broken := other.verdict != nil && (other.verdict.Reason == evaluate.Unresolved || whyCannotRun(node, other) != nil)
		outranks := r.verdict.Reason == evaluate.Outranked && r.verdict.Detail == other.name
		return broken && (outranks || r.inFormerModeOf(other))
	})
}

// requirementWithBrokenSuccessor returns a rule that this one requires, and that is held only because its successor is broken.
// What runs on top of it, such as a driver's device plugin, is then held with it, provided that it lacks nothing else.
func requirementWithBrokenSuccessor(rules ruleList, r *ruleState) *ruleState {
	if r.verdict.Reason != evaluate.RequirementUnmet {
		return nil
	}
	var found *ruleState
	for _, alternatives := range r.rule.Requires {
		requirement := rules.find(func(other *ruleState) bool { return slices.Contains(alternatives, other.name) && other.staysOnNode() })
		if requirement == nil {
			return nil
		}
		if requirement.hold != nil && requirement.hold.reason == state.Successor {
			found = requirement
		}
	}
	return found
}

// kernelWhenHeld returns the kernel under which the hold label keeps a rule as it is.
func kernelWhenHeld(node *snapshot, rules ruleList, r *ruleState) string {
	if !node.hasHoldLabel {
		return node.kernel
	}
	return cmp.Or(r.progress.Kernel, kernelBeforeUpgrade(node, rules, r), node.kernel)
}

// kernelBeforeUpgrade is for a rule that is new to a held node. If a kernel upgrade may be why the rule matches now, it
// returns the former kernel, which lets the rule start. Once some rule has been resolved for the new kernel the upgrade
// counts as handled, and only a rule that replaces one from the former kernel may still start.
func kernelBeforeUpgrade(node *snapshot, rules ruleList, incoming *ruleState) string {
	former, handled := "", false
	for _, other := range rules {
		switch stored := node.stored.Rules[other.name]; {
		case !stored.Running() || stored.Kernel == "":
		case stored.Kernel == node.kernel:
			handled = true
		case incoming.replaces(other):
			return stored.Kernel
		default:
			former = stored.Kernel
		}
	}
	if handled {
		return ""
	}
	return former
}
