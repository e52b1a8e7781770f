package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// ruleState is one rule on the node, on its way through the phases.
type ruleState struct {
	// This is a copy of phase 1's result. Phase 4 updates its progress, which is then stored.
	observedRule

	// Phase 2 sets these.
	intent intent
	// desired is set with intentRun.
	desired *revision.Revision
	// hold, if set, says why the intent is not what the documents ask for.
	hold *cause
	// needsSlot means that the rule's next move is a disruption.
	needsSlot bool
	// stuckBehind names a dependency that cannot become ready until a person acts.
	stuckBehind string
	// kept, if set, says why a rule that is to leave keeps its pod: its users have yet to leave, or those of a dependent.
	kept *denial
	// heldUnder is the kernel under which the hold label keeps the rule as it is.
	heldUnder string
	// detached means that the rule lingers, and keeps its pod while the rules that it depends on come and go.
	detached bool
	// daemons are the running ones that the rule depends on, and withoutDaemon names one that it lacks.
	// outlivedDaemon means that its pod must stop until that is back.
	daemons        ruleList
	withoutDaemon  *cause
	outlivedDaemon bool

	// Phase 4 sets these.
	// inDisruption means that the node holds a slot, and that this rule is one of those that it is for.
	inDisruption bool
	// mustStop means that the rule's pod must be off for now, and stopsForDaemon that outlivedDaemon is the only reason.
	mustStop, stopsForDaemon bool
	// outcome says where the rule stands after its move.
	outcome cause
	// health says why its running revision is not ready, or is nil.
	health *cause
	// unproven says what a ready rule has yet to show before the node may lose its taint, or is nil.
	unproven *cause
}

// ready reports whether the rule may have its ready label. Without that, the DaemonSets' pods that select on it leave by themselves.
func (r *ruleState) ready() bool {
	return r.progress.Ready && !r.lingers() && r.kept == nil && r.withoutDaemon == nil
}

// deletedRuleTimeout stands in for the rollout.timeout of a rule that is gone.
const deletedRuleTimeout = 10 * time.Minute

func (r *ruleState) timeout() time.Duration {
	if r.rule == nil {
		return deletedRuleTimeout
	}
	return r.rule.Timeout
}

// isPassedOver reports whether the node's only reason not to run the rule is that another node has its first device.
func (r *ruleState) isPassedOver() bool {
	return r.verdict != nil && r.verdict.Reason == evaluate.NotTheFirst && r.verdict.SkippedBy == ""
}

// upToDate reports whether the node is labelled for the desired revision.
func (r *ruleState) upToDate() bool {
	return r.desired != nil && r.progress.Running() && r.progress.Revision == r.desired.ID
}

// isResuming reports whether the desired revision is the node's last one, and any host state of it has been verified there.
func (r *ruleState) isResuming() bool {
	return r.desired != nil && r.progress.Revision == r.desired.ID && !r.progress.Unproven
}

// hasPodOrLabel reports whether the rule has a pod, or its DaemonSet is about to make one.
func (r *ruleState) hasPodOrLabel() bool { return r.progress.Running() || len(r.pods) > 0 }

// beingRemoved reports whether the rule's pod is to leave the node and not come back.
func (r *ruleState) beingRemoved() bool {
	return r.intent == intentRemove || r.intent == intentSkip || r.intent == intentOrphan
}

// undoable reports whether the rule has changed the host in a way that is undone when the rule leaves.
func (r *ruleState) undoable() bool {
	return r.rule != nil && r.progress.HostState != "" && (r.progress.NeedsUndo || r.rule.Spec.Rollout.Unload)
}

// needsUndo reports whether that is due: the rule is leaving, or its next revision has no host state.
func (r *ruleState) needsUndo() bool {
	return r.undoable() && (r.intent == intentRemove || (r.intent == intentRun && r.desired.HostState == ""))
}

// needsCleanup reports whether anything of the rule would have to go before it has left.
func (r *ruleState) needsCleanup() bool {
	return r.hasPodOrLabel() || r.needsUndo() || r.leavesSomethingToRestore()
}

// removed reports whether nothing about the rule is left to remember or report.
func (r *ruleState) removed() bool {
	if r.intent == intentSkip {
		return !r.hasPodOrLabel() && !r.undoable() && !r.progress.NeedsRestore && r.verdict.Reason != evaluate.Matches
	}
	return r.beingRemoved() && !r.needsCleanup()
}

// holdsHost reports whether the rule's holding in the host's records must be respected by other rules.
func (r *ruleState) holdsHost() bool {
	return !r.removed() && r.progress.HostState != "" && (r.desired == nil || r.desired.HostState != "")
}

// dependsOn reports whether the rule names the other in requires or after, and is bound by that order.
func (r *ruleState) dependsOn(other *ruleState) bool {
	if r.rule == nil || r.detached {
		return false
	}
	return slices.Contains(r.rule.After, other.name) ||
		slices.ContainsFunc(r.rule.Requires, func(alternatives []string) bool { return slices.Contains(alternatives, other.name) })
}

// appliedInThisBoot reports whether the rule has changed the host since the node last booted.
func (r *ruleState) appliedInThisBoot(node *snapshot) bool {
	return r.progress.HostState != "" && r.progress.AppliedIn != "" && r.progress.AppliedIn == node.bootID
}

// hostStateInUse reports whether the host has the rule's host state, or is about to get it back after a reboot.
// A node that waits for a slot thus returns on the revision that it had, unless its kernel has changed.
func (r *ruleState) hostStateInUse(node *snapshot) bool {
	if r.changesNothing() {
		return false
	}
	if r.appliedInThisBoot(node) {
		return true
	}
	if !r.progress.Running() || r.progress.HostState == "" || r.progress.Unproven || r.current == nil {
		return false
	}
	hasFailed := r.reports.Apply.Outcome == protocol.Failed
	return node.kernelResolvedFor(r) == node.kernel && !hasFailed
}

// kernelResolvedFor returns the kernel for which the node was given the rule's current revision, which must be known.
func (s *snapshot) kernelResolvedFor(r *ruleState) string {
	return cmp.Or(r.current.Effects().Kernel, s.stored.Rules[r.name].Kernel)
}

// daemonMayRun is false only when the rule has no driver daemon, or that is known not to have started.
// Stopping a daemon's pod changes the host, so doubt counts as yes.
func (r *ruleState) daemonMayRun(node *snapshot) bool {
	if !r.progress.Daemon || !r.progress.Running() {
		return false
	}
	if r.current != nil {
		if kernel := r.current.Effects().Kernel; kernel != "" && kernel != node.kernel {
			return false
		}
	}
	return r.reports.Apply.Outcome == "" || r.reports.Apply.Outcome == protocol.Done
}

// withRevision returns the progress of a node that has just been labelled for a revision.
func withRevision(progress state.Rule, rev *revision.Revision) state.Rule {
	progress = withoutOtherReboot(progress, rev)
	if progress.HostState != rev.HostState {
		progress.AppliedIn, progress.Unproven = "", rev.HostState != ""
	}
	effects := rev.Effects()
	progress.Revision, progress.Stopped, progress.Ready, progress.StoppedForDaemon = rev.ID, false, false, false
	progress.HostState, progress.NeedsUndo, progress.Daemon = rev.HostState, effects.NeedsUndo, effects.RunsDaemon
	progress.UsersLeaveFirst, progress.NeedsRestore = effects.UsersLeaveFirst, progress.NeedsRestore || effects.NeedsRestore
	return progress
}

// withoutOtherReboot forgets a reboot that was for another host state, since going back to that state may need one again.
func withoutOtherReboot(progress state.Rule, rev *revision.Revision) state.Rule {
	if progress.RebootedFor != rev.HostState {
		progress.RebootedFor, progress.RebootFrom = "", ""
	}
	return progress
}

// ruleList keeps the order of snapshot.rules: dependencies first.
type ruleList []*ruleState

// find returns the first rule that passes the test, or nil.
func (l ruleList) find(test func(*ruleState) bool) *ruleState {
	if i := slices.IndexFunc(l, test); i >= 0 {
		return l[i]
	}
	return nil
}

func (l ruleList) any(test func(*ruleState) bool) bool { return slices.ContainsFunc(l, test) }

func (l ruleList) filter(test func(*ruleState) bool) ruleList {
	return slices.DeleteFunc(slices.Clone(l), func(r *ruleState) bool { return !test(r) })
}

// named returns nil for a rule that has nothing to do with the node.
func (l ruleList) named(name string) *ruleState {
	return l.find(func(r *ruleState) bool { return r.name == name })
}

// dependentsOf returns the other rules that depend on any of these, directly or not.
func (l ruleList) dependentsOf(rules ruleList) ruleList {
	var dependents ruleList
	for _, r := range l {
		if !slices.Contains(rules, r) && (rules.any(r.dependsOn) || dependents.any(r.dependsOn)) {
			dependents = append(dependents, r)
		}
	}
	return dependents
}

// conflictsOf names the rules that a rule's pod has reported to be in its way, and whose holdings still count.
func (l ruleList) conflictsOf(r *ruleState) []string {
	var names []string
	for _, name := range r.reports.Apply.Holders {
		if holder := l.named(name); holder != nil && holder.holdsHost() {
			names = append(names, name)
		}
	}
	return names
}

// dependenciesOf names the rules that must be ready before a rule with intentRun starts.
func (l ruleList) dependenciesOf(r *ruleState) []string {
	if r.hold == nil {
		return r.verdict.Needs
	}
	// A held rule's verdict may not list them, so they are taken from what the node has.
	runs := func(name string) bool { return l.named(name) != nil && l.named(name).intent == intentRun }
	names := slices.DeleteFunc(slices.Clone(r.rule.After), func(name string) bool { return !runs(name) })
	for _, alternatives := range r.rule.Requires {
		names = append(names, alternatives[max(0, slices.IndexFunc(alternatives, runs))])
	}
	// The pod of the revision that it keeps waits for these, whether or not they still run.
	return append(names, r.desired.StartsAfter...)
}

// inDisruption returns the rules that the node holds its slot for.
func (l ruleList) inDisruption() ruleList {
	return l.filter(func(r *ruleState) bool { return r.inDisruption })
}
