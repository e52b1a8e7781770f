package rollout

import (
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/rollout/state"
)

const (
	// drainPoll paces a drain, because other people's pods are not watched.
	drainPoll  = time.Second
	maxBackoff = time.Hour
	// deletedRuleTimeout stands in for the rollout.timeout of a rule that is gone.
	deletedRuleTimeout = 10 * time.Minute
)

// stepChange is the state machine of a node that holds a slot:
//
//	Drain → Leave → Undo → Apply → Verify → (slot freed)
//	  ↓ timeout             ↓ ↑
//	(slot freed, back off)  Reboot
//
// retreat and advance do each step's work on the items; this decides when the step is over.
// It takes one step a round, so that each is stored before its work begins.
// Failure is no step: a failed step stays where it is, and keeps the slot, until aimChange starts over.
func (r *round) stepChange() {
	change, targets := r.after.Change, r.targeted()
	if change == nil || len(targets) == 0 {
		return
	}
	if r.before.Change == nil {
		// Residents were not listed for this round.
		r.reportTargets(waiting(state.Draining, "draining the node"))
		return
	}

	switch change.Step {
	case state.StepDrain:
		if r.evict(targets) {
			r.noteDependents()
			r.enter(state.StepLeave)
		}
	case state.StepLeave:
		// The scheduler may have bound a pod just as the taint went on, so look once more.
		if !slices.ContainsFunc(targets, (*item).onNode) && r.evict(targets) && r.followersLeft(targets) {
			r.enter(state.StepUndo)
		}
	case state.StepUndo:
		if !slices.ContainsFunc(targets, (*item).needsUndo) {
			r.enter(state.StepApply)
		}
	case state.StepApply:
		if change.RebootRule != "" {
			r.enter(state.StepReboot)
		} else if !slices.ContainsFunc(targets, func(it *item) bool { return it.want != nil && !it.current() }) {
			r.enter(state.StepVerify)
		}
	case state.StepReboot:
		if r.boot != r.before.Rules[change.RebootRule].RebootFrom {
			change.RebootRule = ""
			r.enter(state.StepApply)
		}
	case state.StepVerify:
		// A driver that loads but breaks its device plugin must stop the rollout too.
		for _, name := range change.Dependents {
			if it := r.item(name); it != nil && it.aim == aimRun && !it.targeted {
				targets = append(targets, it)
			}
		}
		if !slices.ContainsFunc(targets, func(it *item) bool { return it.want != nil && !it.entry.Ready }) {
			r.after.Change, r.after.Backoff = nil, nil
			return
		}
	}
	r.enforceTimeout(targets)
}

func (r *round) noteDependents() {
	change, affected := r.after.Change, r.targeted()
	for _, it := range r.items {
		if it.targeted || !slices.ContainsFunc(affected, it.dependsOn) {
			continue
		}
		if affected = append(affected, it); it.entry.Ready && !slices.Contains(change.Dependents, it.name) {
			change.Dependents = append(change.Dependents, it.name)
		}
	}
}

func (r *round) enter(step state.Step) {
	change := r.after.Change
	change.Step, change.Since, change.Committed = step, r.stamp(), true
}

// inStep reports whether the item is part of a change that is at one of the steps.
func (r *round) inStep(it *item, steps ...state.Step) bool {
	return it.targeted && slices.Contains(steps, r.after.Change.Step)
}

func (r *round) reportTargets(status state.Status) {
	for _, it := range r.targeted() {
		it.entry.Status = status
	}
}

func (r *round) enforceTimeout(targets []*item) {
	change := r.after.Change
	var timeout time.Duration
	for _, it := range targets {
		if it.rule == nil {
			timeout = max(timeout, deletedRuleTimeout)
		} else {
			timeout = max(timeout, it.rule.Timeout)
		}
	}
	if deadline := change.Since.Add(timeout); r.Now.Before(deadline) {
		r.recheckAt(deadline)
		return
	}

	if !change.Committed {
		r.backOff(targets[0].entry.Message, timeout)
		return
	}
	for _, it := range targets {
		if phase := it.entry.Phase; phase != state.Failed && phase != state.Ready {
			it.entry.Status = status(state.Failed, state.TimedOut, "step %s has taken more than %s: %s", change.Step, timeout, it.entry.Message)
		}
	}
}

// backOff gives up a drain, and lets other nodes have the slot for longer each time.
func (r *round) backOff(blocker string, timeout time.Duration) {
	backoff := &state.Backoff{Timeouts: 1, Blocker: blocker}
	if r.after.Backoff != nil {
		backoff.Timeouts += r.after.Backoff.Timeouts
	}
	pause := min(timeout, maxBackoff) << min(backoff.Timeouts-1, 12)
	backoff.Until = r.stamp().Add(max(min(pause, maxBackoff), time.Second)).Truncate(time.Second)
	r.after.Change, r.after.Backoff = nil, backoff
	r.decision.Evict = nil
	r.reportTargets(backingOff(backoff))
	r.recheckAt(backoff.Until)
}
