package rollout

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// aim is what is to become of a rule on the node.
type aim uint8

const (
	// aimRun runs item.want.
	aimRun aim = iota
	// aimLeave removes the pod, and undoes what the rule says to.
	aimLeave
	// aimSkip removes the pod, but remembers the host state for when the skip ends.
	aimSkip
	// aimForget removes the pod of a deleted rule, and leaves the host as it is.
	aimForget
	// aimNothing is a hold with no revision to keep running.
	aimNothing
)

// item is one rule on the node during a round.
type item struct {
	name string
	// rule and verdict are nil for a deleted rule.
	rule    *ruleset.Rule
	verdict *evaluate.Verdict
	entry   state.Rule
	aim     aim
	// has is the entry's revision, if its content is known; want is set with aimRun.
	has, want *revision.Revision
	// hold says why want is what the node has, rather than what the documents say.
	hold state.Status
	// pods are those of the rule's DaemonSets, of any revision; seen is what the present one shows.
	pods []*corev1.Pod
	seen sighting

	// disruptive means that the item's next move needs a slot, and targeted that the node's change covers it.
	disruptive, targeted bool
	// stopping means that the item's pod must be off for now.
	stopping bool
}

func (it *item) held() bool { return it.hold.Phase != "" }

// keptByHold reports whether the rule is held, and runs or will again once a change is over.
func (it *item) keptByHold() bool {
	return it.held() && (it.aim == aimRun || it.aim == aimNothing && it.entry.Running())
}

// onNode reports whether the rule has a pod, or is about to.
func (it *item) onNode() bool { return it.entry.Running() || len(it.pods) > 0 }

// present reports whether the rule has yet to finish leaving.
func (it *item) present() bool { return it.onNode() || it.needsUndo() }

// current reports whether the node runs what it is meant to.
func (it *item) current() bool {
	return it.want != nil && it.entry.Running() && it.entry.Revision == it.want.ID
}

func (it *item) departing() bool {
	return it.aim == aimLeave || it.aim == aimSkip || it.aim == aimForget
}

// undoable reports whether the host has something that goes when the rule does.
func (it *item) undoable() bool {
	return it.rule != nil && it.entry.HostState != "" && (it.entry.TakesDevices || it.rule.Spec.Rollout.Unload)
}

func (it *item) needsUndo() bool {
	return it.undoable() && (it.aim == aimLeave || (it.aim == aimRun && it.want.HostState == ""))
}

// finished reports whether nothing about the rule is left to remember or report.
func (it *item) finished() bool {
	if it.aim == aimSkip {
		return !it.onNode() && !it.undoable() && it.verdict.Reason != evaluate.Matches
	}
	return it.departing() && !it.present()
}

// claimsHost reports whether the rule's records on the host stand in the way of other rules.
func (it *item) claimsHost() bool {
	return !it.finished() && it.entry.HostState != "" && (it.want == nil || it.want.HostState != "")
}

// dependsOn reports whether the rule names the other in requires or after.
func (it *item) dependsOn(other *item) bool {
	return it.rule != nil && (slices.Contains(it.rule.After, other.name) ||
		slices.ContainsFunc(it.rule.Requires, func(names []string) bool { return slices.Contains(names, other.name) }))
}

// give labels the node for a revision.
func (it *item) give(rev *revision.Revision) {
	entry := &it.entry
	if entry.HostState != rev.HostState {
		entry.AppliedIn, entry.Unproven = "", rev.HostState != ""
	}
	it.forgetOtherReboot(rev)
	entry.Revision, entry.Stopped, entry.Ready = rev.ID, false, false
	entry.HostState, entry.TakesDevices, entry.Daemon = rev.HostState, rev.VFIO != nil, rev.HasDaemon()
	entry.Status = podPending
	it.has, it.seen = rev, sighting{}
}

// forgetOtherReboot is for when the host moves on to a revision: going back to the former state may need a reboot again.
func (it *item) forgetOtherReboot(rev *revision.Revision) {
	if it.entry.RebootedFor != rev.HostState {
		it.entry.RebootedFor, it.entry.RebootFrom = "", ""
	}
}

var podPending = state.Status{Phase: state.Starting, Reason: state.PodPending, Message: "its pod is not ready yet"}
