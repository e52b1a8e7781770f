package rollout

import (
	"maps"
	"time"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// admission is the result of phase 3: whether the node holds a slot from now on, and for which rules.
type admission struct {
	// disruption is set while the node holds a slot.
	disruption *state.Disruption
	// targets maps the rules in the disruption to the revisions that they are to get, "" being none.
	targets map[string]string
	// denied is set when some rules need a slot, and a gate is closed.
	denied  *denial
	backoff *state.Backoff
	// requeueAt holds the moments at which this answer may change.
	requeueAt []time.Time
}

// admitDisruption is phase 3. It takes a slot, keeps it, gives it back, or starts the disruption over with other rules.
func (g gatekeeper) admitDisruption() admission {
	node := g.node
	disruption, targets := node.stored.Disruption.Clone(), disruptionTargets(node, g.rules)
	if len(targets) == 0 {
		// The slot is given back, once no one-shot pod may still be changing the host under it.
		running, graceEnds := hostTaskMayBeRunning(node)
		if !running {
			disruption = nil
		}
		return admission{disruption: disruption, requeueAt: graceEnds}
	}

	newTargets := disruption == nil || !maps.Equal(targets, disruption.Targets)
	waiting := g.rules.filter(func(r *ruleState) bool { return r.needsSlot })
	var denied *denial
	switch {
	case disruption == nil:
		denied = g.check(request{purpose: takeSlot, rules: waiting})
	case disruption.Committed:
		// Pods have been stopped, so giving the slot back is no longer an option.
	case newTargets || len(node.pools) > 1:
		denied = g.check(request{purpose: changeTargets, rules: waiting})
	}
	if denied != nil {
		return admission{denied: denied, backoff: backoffInForce(node)}
	}
	if newTargets || node.retried() {
		disruption = startDisruption(disruption, targets, node.timestamp())
	}
	return admission{disruption: disruption, targets: targets, backoff: backoffInForce(node)}
}

func disruptionTargets(node *snapshot, rules ruleList) map[string]string {
	targets := map[string]string{}
	for _, r := range rules {
		// A committed disruption keeps its rules until they are verified. Skipping or deleting one takes it out,
		// but a driver daemon only once its pod has gone.
		_, committed := node.committedTarget(r.name)
		daemonIsStopping := r.progress.Daemon && len(r.pods) > 0 && node.up
		staysIn := committed && (r.intent == intentRun || r.intent == intentRemove || daemonIsStopping)
		switch {
		case !r.needsSlot && !staysIn:
		case r.desired == nil:
			targets[r.name] = ""
		default:
			targets[r.name] = r.desired.ID
		}
	}
	return targets
}

// startDisruption returns a disruption at its first step. former is the one that it starts over, or nil.
func startDisruption(former *state.Disruption, targets map[string]string, now time.Time) *state.Disruption {
	next := &state.Disruption{Step: state.StepDrain, Targets: targets, Began: now, Since: now}
	if former != nil {
		next.Attempt, next.Began = former.Attempt+1, former.Began
		next.Committed, next.Dependents = former.Committed, former.Dependents
	}
	return next
}

// backoffInForce returns the pause after a drain that timed out. A retry ends it.
func backoffInForce(node *snapshot) *state.Backoff {
	if node.retried() {
		return nil
	}
	return node.stored.Backoff
}

// hostTaskMayBeRunning reports whether a one-shot pod may still be changing the host. One that is told to stop finishes
// what it has begun, so it counts until its grace period ends, at graceEnds. A hung one must not keep the slot for ever.
func hostTaskMayBeRunning(node *snapshot) (running bool, graceEnds []time.Time) {
	for _, pod := range node.ManagedPods {
		action := render.Action(pod.Labels[render.TaskLabel])
		if action == "" || action == render.Install || podstatus.Ended(pod) {
			continue
		}
		if pod.DeletionTimestamp == nil {
			return true, graceEnds
		}
		graceEnds = append(graceEnds, pod.DeletionTimestamp.Time)
		if node.up && node.Now.Before(pod.DeletionTimestamp.Time) {
			return true, graceEnds
		}
	}
	return false, graceEnds
}
