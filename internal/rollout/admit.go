package rollout

import (
	"maps"
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// admission is the result of phase 3: whether the node holds a slot from now on, and for which rules.
type admission struct {
	// disruption is set while the node holds a slot.
	disruption *state.Disruption
	// targets maps the rules in the disruption to the revisions that they are to get, "" being none.
	targets map[string]string
	// started means that the disruption begins, or begins again, in this plan.
	started bool
	// denied says, by name, why each rule that needs a slot is not in the disruption.
	denied  map[string]*denial
	backoff *state.Backoff
	// requeueAt holds the moments at which this answer may change.
	requeueAt []time.Time
}

// admitDisruption is phase 3. It takes a slot, keeps it, gives it back, or starts the disruption over with other rules.
func (g gatekeeper) admitDisruption() admission {
	node, disruption := g.node, g.node.stored.Disruption.Clone()
	denied := g.leftOutOfDisruption()
	targets := disruptionTargets(node, g.rules, denied)
	if len(targets) == 0 {
		return giveSlotBack(node, admission{denied: denied})
	}

	if disruption != nil && !node.tainted {
		disruption.LostTaints++
		if taskRuns, _ := hostTaskMayBeRunning(node); disruption.LostTaints >= maxLostTaints && !taskRuns {
			return backOffFromTainting(node, targets, denied)
		}
	}

	newTargets := disruption == nil || !maps.Equal(targets, disruption.Targets)
	if why := g.checkSlot(newTargets, denied); why != nil {
		for name := range targets {
			denied[name] = why
		}
		return giveSlotBack(node, admission{denied: denied, backoff: backoffInForce(node)})
	}

	// Pods may have come while the taint was off, so the node is drained again unless the host is already changed.
	lostItsTaint := disruption != nil && !node.tainted && !onlyVerifies(g.rules, disruption)
	started := newTargets || node.retried() || lostItsTaint
	if started {
		disruption = startDisruption(disruption, targets, node.timestamp())
		beginWithWait(node, g.rules, disruption)
	}
	if !node.tainted {
		disruption.Began, disruption.Evicting = node.timestamp(), false
	}
	if len(node.pools) == 1 {
		disruption.Pool = node.pools[0]
	}
	return admission{disruption: disruption, targets: targets, started: started, denied: denied, backoff: backoffInForce(node)}
}

// A policy or another controller may remove every taint that it does not know. Putting it back would then never end.
const maxLostTaints = 3

func backOffFromTainting(node *snapshot, targets map[string]string, denied map[string]*denial) admission {
	backoff := nextBackoff(node, time.Minute, "something keeps removing the taint "+label.DrainingTaint)
	backoff.TaintRemoved = true
	for name := range targets {
		denied[name] = &denial{cause: backingOff(backoff), until: backoff.Until}
	}
	return admission{denied: denied, backoff: backoff}
}

// onlyVerifies reports whether a disruption has nothing left to do to the host.
func onlyVerifies(rules ruleList, disruption *state.Disruption) bool {
	return disruption.Step == state.StepVerify && !rules.any(func(r *ruleState) bool {
		_, targeted := disruption.Targets[r.name]
		return targeted && !r.upToDate() && !r.removed()
	})
}

// checkSlot asks the gates whether the node may have a slot from now on.
func (g gatekeeper) checkSlot(newTargets bool, leftOut map[string]*denial) *denial {
	disruption := g.node.stored.Disruption
	waiting := g.rules.filter(func(r *ruleState) bool { return r.needsSlot && leftOut[r.name] == nil })
	switch {
	case disruption == nil || (!g.node.tainted && !g.node.committed.exists()):
		return g.check(request{purpose: takeSlot, rules: waiting})
	case !g.node.tainted:
		return g.check(request{purpose: regainSlot})
	case g.node.committed.exists():
		// Pods have been stopped, so giving the slot back is no longer an option.
		return nil
	case newTargets || len(g.node.pools) > 1:
		if denied := g.check(request{purpose: changeTargets, rules: waiting}); denied != nil {
			return denied
		}
	}
	if disruption.Evicting {
		return nil
	}
	return g.check(request{purpose: beginEvicting, rules: waiting})
}

// giveSlotBack completes an admission without targets. The node keeps any slot while a one-shot pod may be changing the host.
func giveSlotBack(node *snapshot, admitted admission) admission {
	running, graceEnds := hostTaskMayBeRunning(node)
	if running && node.tainted {
		admitted.disruption = node.stored.Disruption.Clone()
	}
	admitted.requeueAt = graceEnds
	return admitted
}

func disruptionTargets(node *snapshot, rules ruleList, leftOut map[string]*denial) map[string]string {
	targets := map[string]string{}
	for _, r := range rules {
		if leftOut[r.name] == nil && (r.needsSlot || staysInDisruption(node, r)) {
			targets[r.name] = r.target()
		}
	}
	return targets
}

// staysInDisruption reports whether a committed disruption keeps a rule, which it does until all of its rules are verified.
// Skipping or deleting one takes it out, but a driver daemon only once its pod has gone.
func staysInDisruption(node *snapshot, r *ruleState) bool {
	if !node.committed.covers(r.name) {
		return false
	}
	// Without the taint, the stored disruption may be stale or forged. So a rule that has finished its change is not kept in it.
	if !node.tainted && (r.removed() || (r.upToDate() && r.ready())) {
		return false
	}
	daemonIsStopping := r.progress.Daemon && len(r.pods) > 0 && node.up
	return r.intent == intentRun || r.intent == intentRemove || daemonIsStopping
}

// startDisruption returns a disruption that is about to drain. former is the one that it starts over, or nil.
func startDisruption(former *state.Disruption, targets map[string]string, now time.Time) *state.Disruption {
	next := &state.Disruption{Step: state.StepDrain, Targets: targets, Began: now, Since: now}
	if former != nil {
		next.Attempt, next.Began, next.Pool = former.Attempt+1, former.Began, former.Pool
		next.Committed, next.Dependents, next.Cordon = former.Committed, former.Dependents, former.Cordon
		next.LostTaints, next.Evicting = former.LostTaints, former.Evicting
		next.Before = former.Before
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
// what it has begun, so it counts until its grace period ends. A hung one must not keep the slot for ever.
func hostTaskMayBeRunning(node *snapshot) (running bool, graceEnds []time.Time) {
	for _, pod := range node.ManagedPods {
		action := render.Operation(pod.Labels[render.TaskLabel])
		needsNoSlot := []render.Operation{"", render.Check, render.Build, render.Pull, render.Install, render.Restore, render.Verify, render.Test, render.Inspect, render.Withhold}
		if slices.Contains(needsNoSlot, action) || podstatus.TaskEnded(pod) {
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
