package rollout

import (
	"maps"
	"slices"

	"github.com/hwrules/hwrules/internal/rollout/state"
)

// aimChange takes a slot, gives it back, or begins the change again, as the disruptive items require.
func (r *round) aimChange() {
	targets := r.targets()
	if len(targets) == 0 || r.retried {
		r.after.Backoff = nil
	}
	change := r.after.Change
	switch {
	case len(targets) == 0:
		if !r.tasksRunning() {
			r.after.Change = nil
		}
		return
	case change == nil || (!change.Committed && (len(r.pools) > 1 || !maps.Equal(targets, change.Targets))):
		if wait, blocked := r.grantWait(change != nil); blocked {
			r.after.Change = nil
			for _, it := range r.items {
				if it.disruptive {
					it.entry.Status = wait
				}
			}
			return
		}
		if change == nil {
			change = &state.Change{Began: r.stamp(), Attempt: -1}
		}
		fallthrough
	case r.retried || !maps.Equal(targets, change.Targets):
		r.after.Change = &state.Change{
			Step: state.StepDrain, Targets: targets, Attempt: change.Attempt + 1,
			Began: change.Began, Since: r.stamp(), Committed: change.Committed, Dependents: change.Dependents,
		}
	}
	for _, it := range r.items {
		_, it.targeted = targets[it.name]
	}
}

// targets maps the rules that need the slot to the revisions they are to get.
func (r *round) targets() map[string]string {
	var targets map[string]string
	for _, it := range r.items {
		// A committed change keeps its rules until they are verified; a skip or a deletion is the way out.
		stays := it.aim == aimRun || it.aim == aimLeave || (it.entry.Daemon && len(it.pods) > 0 && r.up)
		if !it.disruptive && (!stays || !r.committedTo(it)) {
			continue
		}
		if targets == nil {
			targets = map[string]string{}
		}
		if targets[it.name] = ""; it.want != nil {
			targets[it.name] = it.want.ID
		}
	}
	return targets
}

// grantWait says why the node cannot begin its change, if it cannot.
func (r *round) grantWait(hasSlot bool) (state.Status, bool) {
	if !r.up {
		return nodeDown, true
	}
	if backoff := r.after.Backoff; backoff != nil && r.Now.Before(backoff.Until) {
		r.recheckAt(backoff.Until)
		return backingOff(backoff), true
	}
	if wait, blocked := r.needWait(); blocked {
		return wait, true
	}
	if !hasSlot || len(r.pools) > 1 {
		if wait, blocked := r.slotWait(); blocked {
			return wait, true
		}
	}
	for _, it := range r.items {
		if !it.disruptive || it.want == nil {
			continue
		}
		if wait, blocked := r.revisionWait(it); blocked {
			return wait, true
		}
		if hasSlot && r.before.Change.Targets[it.name] != "" {
			continue
		}
		if wait, blocked := r.startingWait(it); blocked {
			return wait, true
		}
	}
	return state.Status{}, false
}

func backingOff(backoff *state.Backoff) state.Status {
	return waiting(state.DrainTimedOut, "the drain timed out, and is tried again at %s: %s",
		backoff.Until.Format("2006-01-02 15:04:05 MST"), backoff.Blocker)
}

// targeted returns the items that the node's change covers.
func (r *round) targeted() []*item {
	return slices.DeleteFunc(slices.Clone(r.items), func(it *item) bool { return !it.targeted })
}
