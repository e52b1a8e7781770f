package rollout

import (
	"slices"

	"github.com/hwrules/hwrules/internal/rollout/state"
)

// steps is the state machine of a node that holds a slot. Each step has a file, step_<name>.go.
//
//	Wait → Drain → Leave → Undo → Apply → Verify → slot freed
//	         ↓ timeout             ↓ ↑      ↓
//	       slot freed, back off   Reboot ←──┘
//
// A plan takes one step at most, so that each is stored before its work begins. Failure is no step: a step that fails
// stays where it is and keeps the slot, until an edit or a retry makes admitDisruption start over.
var steps = map[state.Step]step{
	state.StepWait:   {stops: noRule, work: waitForDrain, exit: exitWait},
	state.StepDrain:  {stops: noRule, work: waitForDrain, exit: exitDrain},
	state.StepLeave:  {stops: everyRule, work: leave, exit: exitLeave},
	state.StepUndo:   {stops: everyRule, work: leaveAndUndo, exit: exitUndo},
	state.StepApply:  {stops: (*ruleState).beingRemoved, work: apply, exit: exitApply},
	state.StepReboot: {stops: (*ruleState).beingRemoved, work: reboot, exit: exitReboot},
	state.StepVerify: {stops: (*ruleState).beingRemoved, work: apply, exit: exitVerify},
}

type step struct {
	// stops says whether a rule of the disruption must have its pod off during the step.
	stops func(*ruleState) bool
	// work moves one rule of the disruption, and says where it stands.
	work func(*executor, *ruleState) cause
	// exit runs after that, with all of the disruption's rules, and says whether the step is over.
	exit func(e *executor, targets ruleList) transition
}

// transition is what follows a step. The zero value stays in it.
type transition struct {
	next state.Step
	// finished ends the disruption, and frees the slot.
	finished bool
	// blocker names a pod, not one of hwrules' own, that the step waits for.
	blocker *cause
	// alsoAwaits are rules outside the disruption that the step waits for.
	alsoAwaits ruleList
}

// needsFreshPodList reports whether a disruption goes on because some pod is not there, which only a fresh list can show.
// Verify waits for pods to be ready, and a watch that lags only delays that.
func needsFreshPodList(disruption *state.Disruption) bool {
	return disruption != nil && disruption.Step != state.StepVerify
}

func noRule(*ruleState) bool    { return false }
func everyRule(*ruleState) bool { return true }

func (e *executor) step() step { return steps[e.disruption.Step] }

// advanceDisruption takes the transition that the present step's exit asks for.
func (e *executor) advanceDisruption() {
	targets := e.rules.inDisruption()
	// Longhorn and CloudNativePG give up their PodDisruptionBudgets only on a cordoned node.
	// After the drain, a rule that has left no longer shows what it needed.
	if step := e.disruption.Step; step == state.StepWait || step == state.StepDrain {
		e.disruption.Cordon = e.disruption.Cordon || drainScope(e.node, e.rules, targets).All
	}
	if e.node.stored.Disruption == nil || !e.node.tainted {
		// The slot is being taken in this very plan. Pods can still be scheduled, so the drain cannot begin.
		return
	}
	exit := e.step().exit(e, targets)
	if exit.finished {
		e.disruption, e.backoff = nil, nil
		return
	}
	if exit.next != "" {
		e.disruption.Step, e.disruption.Since = exit.next, e.node.timestamp()
		// Every step after the drain stops pods or changes the host.
		e.disruption.Committed = e.disruption.Committed || exit.next != state.StepDrain
	}
	e.blocker = exit.blocker
	// Waiting has deadlines of its own, after which the drain begins.
	if e.disruption.Step != state.StepWait {
		e.enforceTimeout(slices.Concat(targets, exit.alsoAwaits))
	}
}

// enforceTimeout gives a step the longest rollout.timeout of the rules that it waits for.
func (e *executor) enforceTimeout(awaited ruleList) {
	for _, r := range awaited {
		e.timeout = max(e.timeout, r.timeout())
	}
	deadline := e.disruption.Since.Add(e.timeout)
	switch {
	case e.node.Now.Before(deadline):
		e.requeueAt(deadline)
	case e.disruption.Committed:
		e.overdue = awaited
	default:
		e.abandonDrain(awaited[0])
	}
}
