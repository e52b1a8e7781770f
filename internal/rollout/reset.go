package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/drain"
	"github.com/hwrules/hwrules/internal/rollout/health"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// A device's reset takes a slot of its own, or shares that of a disruption which only verifies, as one that has failed does.
// Package health has its steps.

// deviceTasks stands in for the rule of the one-shot pods that work on one device.
const deviceTasks = "device"

var resetFirst = because(state.Resetting, "a device's reset comes first")

// resetHoldsSlot reports whether the node is tainted for nothing but a reset.
func (s *snapshot) resetHoldsSlot() bool {
	disruption := s.Node.State.Disruption
	return disruption != nil && disruption.Step == state.StepReset && s.tainted
}

// noResetHoldsTheSlot is a gate.
func noResetHoldsTheSlot(g gatekeeper, _ request) *denial {
	if g.node.resetHoldsSlot() {
		return &denial{cause: resetFirst}
	}
	return nil
}

// advanceReset comes after the rules' moves, so that it knows whether they keep the node's slot.
func (e *executor) advanceReset() {
	node, now := e.node, e.node.timestamp()
	e.reset = health.Requested(node.Node.Node, node.stored.Reset, now)
	switch {
	case !e.reset.IsPending():
	case node.Node.Labels[label.Skip] == "true":
		health.End(e.reset, now, "the node is labelled %s=true", label.Skip)
	case e.reset.HasSlot() && !node.tainted:
		health.End(e.reset, now, "something has removed the taint %s", label.DrainingTaint)
	case e.reset.HasSlot() && e.reset.BootID != node.bootID:
		health.End(e.reset, now, "the node has rebooted meanwhile")
	default:
		e.reset.BootID = node.bootID
		e.reset.Urgent = e.urgent.Value != "" && (e.reset.Urgent || e.urgent.Value != node.stored.Urgent.Value)
		e.requeueAt(health.Advance(e.reset, resetNode{e}, now))
	}
	if e.reset != nil && !e.reset.IsPending() {
		e.requeueAt(e.reset.Since.Add(health.ResultLifetime))
	}
	running, graceEnds := hostTaskMayBeRunning(node)
	isEnding := node.resetHoldsSlot() && running
	if e.disruption != nil || (!e.reset.HasSlot() && !isEnding) {
		return
	}
	for _, moment := range graceEnds {
		e.requeueAt(moment)
	}
	e.disruption = &state.Disruption{Step: state.StepReset, Began: now, Since: now, Pool: node.pools[0]}
	if former := node.Node.State.Disruption; former != nil && node.tainted {
		e.disruption.Began, e.disruption.Since, e.disruption.Pool = former.Began, former.Since, former.Pool
	}
}

// resetNode is the health.Node of one plan.
type resetNode struct{ *executor }

func statusOf(wait *cause) *state.Status {
	if wait == nil {
		return nil
	}
	return new(wait.status())
}

func (n resetNode) Run(op render.Operation, input protocol.HealthTask, attempt string) (protocol.Report, *state.Status) {
	// Unlike a rule's task it does not run again after a retry or a reboot: nothing is reset twice unasked.
	task := render.Task{Operation: op, Node: n.node.Node.Name, Rule: deviceTasks, BootID: n.node.bootID, Health: input, Attempt: protocol.Checksum([]byte(attempt))}
	if !n.node.up && n.node.podOf(task) == nil {
		return protocol.Report{}, statusOf(&nodeDown)
	}
	report := n.runTask(task)
	if report.Outcome != "" {
		return report, nil
	}
	running := because(state.Resetting, "pod %s is running", task.PodName())
	return report, statusOf(n.noteWait(n.node.whileTaskRuns(task, running, n.Timeout(*n.reset))))
}

func (n resetNode) AskForSlot(urgent bool) *state.Status {
	switch {
	case n.disruption != nil && n.disruption.Step == state.StepVerify && n.node.tainted:
		return nil
	case n.disruption != nil || n.node.tainted:
		return statusOf(&anotherRuleFirst)
	}
	gates := n.gates
	gates.urgent = state.Urgent{}
	return statusOf(n.noteWait(gates.check(request{purpose: resetDevice, urgent: urgent})))
}

// windowAllowsReset is a gate.
func windowAllowsReset(g gatekeeper, req request) *denial {
	if req.urgent {
		return nil
	}
	return g.closedWindow(nil)
}

// rulesOf returns the node's rules that name one of the device's Devices, with those that depend on them.
func (n resetNode) rulesOf(reset state.Reset) ruleList {
	concerned := n.rules.withDependents(n.rules.filter(func(r *ruleState) bool {
		return r.rule != nil && slices.ContainsFunc(r.rule.Devices, func(name string) bool { return slices.Contains(reset.Devices, name) })
	}))
	return concerned.filter(func(r *ruleState) bool { return r.rule != nil && (r.progress.Running() || r.desired != nil) })
}

func (n resetNode) KnowsUsers(reset state.Reset) bool {
	return n.rulesOf(reset).any(func(r *ruleState) bool { return r.rule.Spec.Expose != nil || len(r.rule.Spec.Rollout.Resources) > 0 })
}

func (n resetNode) Users(reset state.Reset) []health.User {
	if !n.node.PodsListed {
		return nil // The decision is void, and is made again with them.
	}
	// Which device a vendor's plugin has given a pod is unknown.
	vendors, force := drain.Scope{ClaimDrivers: n.node.ClaimDrivers}, false
	for _, r := range n.rulesOf(reset) {
		vendors.Resources, force = append(vendors.Resources, r.rule.Spec.Rollout.Resources...), force || r.rule.Spec.Rollout.Force
	}
	var users []health.User
	for _, pod := range slices.Concat(n.node.OtherPods, n.node.ManagedPods) {
		if !isTask(pod) && vendors.MayHold(pod, reset.Holders) {
			users = append(users, health.User{Pod: pod, Obstacle: drain.WhyNotFreed(pod, reset.Began, force)})
		}
	}
	return users
}

func (n resetNode) Evict(users []health.User) *state.Status {
	if n.node.ClaimError != "" {
		n.requeueAt(n.node.Now.Add(maxPollInterval))
		return statusOf(&cause{state.Draining, n.node.ClaimError})
	}
	var pods []*corev1.Pod
	for _, user := range users {
		pods = append(pods, user.Pod)
	}
	return statusOf(n.evict(pods, n.reset.Since))
}

func (n resetNode) Test(reset state.Reset) (*state.Status, health.Blame) {
	for _, r := range n.rulesOf(reset).filter(func(r *ruleState) bool { return r.current != nil && r.current.Test != nil }) {
		if !r.ready() {
			return statusOf(new(because(state.Dependency, "its test needs %s, which is not ready", r.name))), health.NoDevice
		}
		// The result is about the device, and the rule keeps that of its revision.
		earlier := r.progress.Test
		n.blame = health.NoDevice
		wait := n.prove(r, nil, fmt.Sprint("reset|", reset.Since.Unix()))
		if r.progress.Test = earlier; wait != nil {
			return statusOf(wait), n.blame
		}
	}
	return nil, health.NoDevice
}

func (n resetNode) Timeout(reset state.Reset) (timeout time.Duration) {
	for _, r := range n.rulesOf(reset) {
		timeout = max(timeout, r.timeout())
	}
	if reset.Step == state.ResetTest {
		// The test has a limit of its own, and a pod runs before it.
		timeout *= 2
	}
	return cmp.Or(timeout, deletedRuleTimeout)
}

// resetEvent tells how a reset has ended, once.
func resetEvent(before, after *state.Reset) (Event, bool) {
	if after == nil || after.IsPending() || (before != nil && !before.IsPending() && before.Address == after.Address && before.Since.Equal(after.Since)) {
		return Event{}, false
	}
	return Event{Warning: after.Reason != state.Verified, Reason: string(cmp.Or(after.Reason, "DeviceReset")), Message: health.Describe(*after)}, true
}
