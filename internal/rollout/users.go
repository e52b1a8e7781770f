package rollout

import (
	"cmp"
	"slices"

	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/drain"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// A rule with Effects.UsersLeaveFirst serves its devices through a DRA driver. Two things follow from that.
//
//   - The kubelet allocates a device plugin's devices, and the scheduler a DRA driver's. Neither knows of the other,
//     so a device that changes from one to the other must lose its users first.
//   - A pod that holds a claim cannot finish terminating without the driver. So the driver leaves after those pods.

// exposed reports whether the revision that the node has, or last had, offers devices. Doubt counts as yes.
func (r *ruleState) exposed() bool {
	return r.progress.Revision != "" && (r.current == nil || r.current.Expose != nil)
}

func (r *ruleState) mustOutlastUsers() bool {
	return r.progress.UsersLeaveFirst && r.progress.Running()
}

// usersWillLeaveFirst is about the revision that the rule is to have.
func (r *ruleState) usersWillLeaveFirst() bool {
	next := r.desired
	if next == nil && r.verdict != nil {
		next = r.verdict.Revision
	}
	return next != nil && next.Effects().UsersLeaveFirst
}

// switchesAllocator reports whether the rule's devices go from the device plugin to DRA, or back.
func (r *ruleState) switchesAllocator() bool {
	return r.desired != nil && r.desired.Expose != nil && r.exposed() && r.progress.UsersLeaveFirst != r.usersWillLeaveFirst()
}

// abandonsUsers reports whether the pod that its users need is to go for good. A skip and a deletion evict no pod, and do not count.
func (r *ruleState) abandonsUsers() bool {
	return r.progress.UsersLeaveFirst && (r.intent == intentRemove || (r.intent == intentRun && !r.usersWillLeaveFirst()))
}

// takesOverDevicesOf reports whether another rule's users may hold devices that this rule would allocate again, unaware.
func (r *ruleState) takesOverDevicesOf(outgoing *ruleState) bool {
	return r.rule.Spec.Expose != nil && (outgoing.progress.UsersLeaveFirst || (r.usersWillLeaveFirst() && outgoing.exposed()))
}

// changesAllocator reports whether a rule of a disruption has devices that will be allocated in another way afterwards.
func (l ruleList) changesAllocator(r *ruleState) bool {
	return r.switchesAllocator() || (r.intent == intentRemove && l.any(func(incoming *ruleState) bool {
		return incoming.intent == intentRun && incoming.replaces(r) && incoming.takesOverDevicesOf(r)
	}))
}

// needsUsersGone reports whether a rule's change is unsafe under its users, whatever rollout.drain says.
func (l ruleList) needsUsersGone(r *ruleState) bool {
	return l.changesAllocator(r) || r.abandonsUsers()
}

// awaitUsersThatStay keeps a drain from ending while a pod that no drain removes has a device whose allocator is to change.
func (e *executor) awaitUsersThatStay(targets ruleList) *cause {
	for _, r := range targets.filter(e.rules.changesAllocator) {
		if wait := e.awaitClaimDrivers(); wait != nil {
			return wait
		}
		users := drain.Scope{Resources: r.resources(), ClaimDrivers: e.node.ClaimDrivers}
		if pod := users.HolderThatStays(e.node.OtherPods, labelsLostWith(e.node, e.rules, targets)); pod != nil {
			e.pollPods()
			return new(because(state.Draining, "pod %s/%s has a device of %s and is not evicted; delete it, or the device could be allocated twice", pod.Namespace, pod.Name, r.name))
		}
	}
	return nil
}

// awaitLeavingUsers keeps a DRA driver that a disruption is about to stop, for as long as a pod that is leaving needs it.
func (e *executor) awaitLeavingUsers(r *ruleState) *cause {
	stopsPods := e.disruption != nil && (e.disruption.Step == state.StepLeave || e.disruption.Step == state.StepUndo)
	if !r.mustOutlastUsers() || !stopsPods {
		return nil
	}
	targets := e.rules.inDisruption()
	stopped := e.rules.withDependents(targets)
	if !slices.Contains(stopped, r) {
		return nil
	}
	// The scheduler may have bound a holder just as the taint went on.
	if wait := cmp.Or(e.awaitClaimDrivers(), e.requestEvictions(drainScope(e.node, e.rules, targets))); wait != nil {
		return wait
	}
	holders := drain.Scope{Resources: []string{protocol.DRADriver(r.name)}, ClaimDrivers: e.node.ClaimDrivers}
	pod := holders.HolderThatLeaves(e.node.OtherPods, labelsLostWith(e.node, e.rules, targets))
	if pod == nil {
		return nil
	}
	// A DaemonSet's pod leaves only once the label that it selects on has gone.
	e.unlabelled = stopped
	e.pollPods()
	return new(because(state.Dependent, "waiting for pod %s/%s to give up its claim", pod.Namespace, pod.Name))
}

// labelsLostWith returns the ready labels and mode labels that are off the node once a disruption has stopped its rules.
func labelsLostWith(node *snapshot, rules, targets ruleList) []string {
	stopped := rules.withDependents(targets)
	keys := removedModeLabels(node, targets)
	for _, r := range stopped {
		keys = append(keys, label.ReadyPrefix+r.name)
	}
	for _, mode := range node.evaluation.Modes {
		key := label.ModePrefix + mode.Name
		outgoing := rules.filter(func(r *ruleState) bool { return slices.Contains(r.formerModes, mode.Name) })
		keepsLabel := func(r *ruleState) bool { return r.progress.Running() && !slices.Contains(stopped, r) }
		if len(outgoing) > 0 && !outgoing.any(keepsLabel) && node.Node.Labels[key] != mode.Value {
			keys = append(keys, key)
		}
	}
	return keys
}

func (l ruleList) withDependents(rules ruleList) ruleList {
	return slices.Concat(rules, l.dependentsOf(rules))
}

// staysForUsers reports whether a driver stays although a rule that it depends on is stopping, because its users have yet to be drained.
func (e *executor) staysForUsers(r *ruleState) bool {
	return r.mustOutlastUsers() && !slices.Contains(e.rules.dependentsOf(e.rules.inDisruption()), r)
}
