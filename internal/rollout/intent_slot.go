package rollout

import (
	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// markNeedsSlot finds the rules whose next move is a disruption.
func markNeedsSlot(node *snapshot, rules ruleList) {
	for _, r := range rules {
		r.needsSlot = disruptsHost(node, rules, r)
	}
	markHandovers(node, rules)
	markKeptForClaims(node, rules)
	markDependents(node, rules)
}

// disruptsHost reports whether the rule's own next move takes something away that may be in use.
func disruptsHost(node *snapshot, rules ruleList, r *ruleState) bool {
	switch {
	case r.hold != nil:
		return false
	case r.daemonMayRun(node) && (!r.upToDate() || r.reports.Drift.Outcome != ""):
		return true
	case node.takesDeclaredSlot(r) || (r.owesReboot && r.intent == intentRun):
		return true
	case r.switchesAllocator() || (r.abandonsUsers() && r.progress.Running()):
		return true
	case r.upToDate():
		// Its pod has found something in the way. If that is another rule, a slot would not help.
		return r.reports.Apply.Outcome == protocol.NeedsSlot && len(rules.conflictsOf(r)) == 0
	}
	newHostState := r.intent == intentRun && r.desired.HostState != "" && r.desired.HostState != r.progress.HostState
	replaces := newHostState && r.hostStateInUse(node)
	// Such a rule stops without a slot. Its undo then asks for one if the host has anything left.
	unplugged := r.needsUndo() && r.progress.Running() && node.hasOnlyUnpluggedSettings(r)
	return replaces || (r.needsUndo() && r.appliedInThisBoot(node) && !unplugged)
}

// disrupts reports whether a rule needs a slot, or has one that it cannot give back.
func (s *snapshot) disrupts(r *ruleState) bool { return r.needsSlot || s.committed.covers(r.name) }

// bringsNewHostState reports whether a rule is to get a host state for which the node has no slot yet.
func (s *snapshot) bringsNewHostState(r *ruleState) bool {
	return r.intent == intentRun && r.desired.HostState != r.progress.HostState && !s.hasSlotFor(r)
}

// markHandovers puts a whole switch of mode, or of a group's winner, under one slot if any part of it will need one.
// Otherwise every node would lose its old pods at once, and then wait for a slot without them.
func markHandovers(node *snapshot, rules ruleList) {
	outgoingRules := rules.filter(func(r *ruleState) bool { return r.intent == intentRemove && r.needsCleanup() })
	incomingRules := rules.filter(func(r *ruleState) bool {
		return r.intent == intentRun && (r.desired.HostState != "" || r.desired.Expose != nil) && !r.progress.Running()
	})
	for _, outgoing := range outgoingRules {
		for _, incoming := range incomingRules {
			takesOver := incoming.takesOverDevicesOf(outgoing) && outgoing.progress.Running()
			if !incoming.replaces(outgoing) || (incoming.desired.HostState == "" && !takesOver) {
				continue
			}
			changesHostState := outgoing.hostStateInUse(node) && outgoing.progress.HostState != incoming.desired.HostState
			takesItsDevices := incoming.desired.Effects().TakesDevices && outgoing.progress.Running()
			if outgoing.needsSlot || changesHostState || takesItsDevices || takesOver {
				outgoing.needsSlot, incoming.needsSlot = true, true
			}
		}
	}
	// The former mode's other rules, such as its workloads, keep running until then too.
	for _, outgoing := range outgoingRules {
		if outgoing.progress.Running() && rules.any(func(other *ruleState) bool { return other.needsSlot && outgoing.inFormerModeOf(other) }) {
			outgoing.needsSlot = true
		}
	}
}

// markDependents handles the rules that are stopped because one that they depend on is. Most of them need no slot for that.
func markDependents(node *snapshot, rules ruleList) {
	// disturbed are those of the stopping rules under which the host changes.
	var stopping, disturbed ruleList
	for _, r := range rules {
		r.detached = r.lingers() && !disturbed.any(r.dependsOn)
		dependency := stopping.find(r.dependsOn)
		if dependency != nil {
			// A rule that leaves only because its requirement does keeps running until that has its slot.
			leavesWithIt := r.intent == intentRemove && r.verdict.Reason == evaluate.RequirementUnmet && r.progress.Running() && dependency.needsSlot
			r.needsSlot = r.needsSlot || leavesWithIt || r.daemonMayRun(node)
		}
		hostChanges := node.disrupts(r) || (r.needsUndo() && r.kept == nil) || disturbed.any(r.dependsOn)
		if hostChanges {
			disturbed = append(disturbed, r)
		}
		leaves := r.beingRemoved() && r.needsCleanup() && r.kept == nil
		if hostChanges || dependency != nil || leaves {
			stopping = append(stopping, r)
		}
	}
}
