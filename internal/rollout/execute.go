package rollout

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/rollout/health"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// execution is the result of phase 4, beside each rule's own progress and outcome.
type execution struct {
	Requests
	// disruption and backoff are as they are to be stored.
	disruption *state.Disruption
	backoff    *state.Backoff
	urgent     state.Urgent
	reset      *state.Reset
	dryRuns    []DryRun
	// blocker is what the whole disruption waits for. It is the status of each rule in it.
	blocker *cause
	// overdue are the rules that the disruption's step has waited for longer than timeout.
	overdue ruleList
	timeout time.Duration
	// unlabelled are the rules whose ready labels go before their pods do.
	unlabelled ruleList
	// startedUp means that the start-up taint is to go.
	startedUp bool
}

// executor is the working memory of phase 4, the only phase that changes a rule's progress. It records actions, and takes none.
type executor struct {
	execution
	planner *Planner
	node    *snapshot
	rules   ruleList
	gates   gatekeeper
	// slotDenied says, by name, why a rule that needs a slot is not in the disruption.
	slotDenied map[string]*denial
	// hostBusy is set once a rule has a one-shot pod changing the host.
	hostBusy bool
	// blame is set once a test has failed.
	blame health.Blame
	// wantedTasks are the one-shot pods that are not to be deleted.
	wantedTasks []*corev1.Pod
}

// execute is phase 4. It moves each rule one step towards its intent, and then sees whether the disruption's step is over.
func (p *Planner) execute(gates gatekeeper, admitted admission) execution {
	e := &executor{planner: p, node: gates.node, rules: gates.rules, gates: gates, slotDenied: admitted.denied}
	e.disruption, e.backoff, e.urgent = admitted.disruption, admitted.backoff, gates.urgent
	for _, moment := range admitted.requeueAt {
		e.requeueAt(moment)
	}
	for _, name := range slices.Sorted(maps.Keys(e.node.places)) {
		e.noteWait(new(e.node.places[name].wait))
	}
	for _, r := range e.rules {
		e.noteWait(r.kept)
		_, r.inDisruption = admitted.targets[r.name]
		r.progress.Kernel = r.heldUnder
		if r.progress.StoppedForDaemon && !r.progress.Running() {
			r.noteDaemonsRun()
		}
		e.forgiveOnRetry(r)
		e.noteWait(admitted.denied[r.name])
		if r.inDisruption && admitted.started {
			e.requestDryRuns(r)
		}
		if r.hold != nil && !e.node.labelsLost() && whyCannotRun(e.node, r) != nil {
			e.requeueAt(e.node.Now.Add(RejectionLifetime))
		}
	}
	e.noteBefore()
	e.prepareAhead()
	e.markMustStop()

	// Dependents stop before their dependencies, and start after them.
	for _, r := range slices.Backward(e.rules) {
		if r.mustStop {
			r.outcome = e.moveRule(r)
		}
	}
	for _, r := range e.rules {
		if !r.mustStop {
			r.outcome = e.moveRule(r)
		}
	}
	if len(admitted.targets) > 0 {
		e.advanceDisruption()
	}
	e.advanceReset()
	e.startedUp = e.hasStartedUp()
	for _, r := range e.rules {
		r.health = e.healthOf(r)
	}
	e.deleteUnwantedTasks()
	return e.execution
}

// markMustStop finds the rules whose pods must be off now, for their own sake or for that of a dependency.
func (e *executor) markMustStop() {
	var stopping ruleList
	for _, r := range e.rules {
		switch {
		case r.inDisruption:
			r.mustStop = e.step().stops(r)
		case r.needsSlot && r.daemonMayRun(e.node):
			// Stopping a driver daemon changes the host, so it runs until the node has its slot.
		case r.needsSlot || r.lingers():
			r.mustStop = stopping.any(r.dependsOn) && !e.staysForUsers(r)
		case r.kept != nil:
			r.mustStop = slices.Contains(e.rules.dependentsOf(e.rules.inDisruption()), r) && stopping.any(r.dependsOn)
		default:
			r.mustStop = r.beingRemoved() || r.needsUndo() || stopping.any(r.dependsOn)
		}
		// A rule that has finished leaving no longer keeps its dependents off.
		if r.mustStop && (r.needsCleanup() || !r.beingRemoved()) {
			stopping = append(stopping, r)
		}
		// This takes no dependent with it, since one of those may be a daemon.
		r.stopsForDaemon = r.outlivedDaemon && !r.mustStop && !r.inDisruption
		r.mustStop = r.mustStop || r.stopsForDaemon
	}
}

func (e *executor) moveRule(r *ruleState) cause {
	switch {
	case r.inDisruption:
		return e.step().work(e, r)
	case r.mustStop:
		return e.ensureStopped(r)
	case r.kept != nil && !r.needsSlot:
		return r.kept.cause
	}
	return e.ensureRunning(r)
}

// checkGates asks the gates for one rule, and returns why it must wait, or nil.
func (e *executor) checkGates(asked purpose, r *ruleState) *cause {
	hostBusy := e.hostBusy || (e.disruption != nil && e.disruption.RebootRule != "")
	return e.noteWait(e.gates.check(request{purpose: asked, rules: ruleList{r}, hostBusy: hostBusy}))
}

// noteWait has the node planned again when a wait may be over, and returns its cause. It takes nil for no wait.
func (e *executor) noteWait(denied *denial) *cause {
	if denied == nil {
		return nil
	}
	e.BlockedOn = append(e.BlockedOn, denied.blockedOn...)
	for _, pod := range denied.obstacles {
		if !slices.Contains(e.Obstacles, pod) {
			e.Obstacles = append(e.Obstacles, pod)
		}
	}
	e.requeueAt(denied.until)
	return &denied.cause
}

// requeueAt has the node planned again no later than a moment. One that has passed is ignored.
func (e *executor) requeueAt(moment time.Time) {
	if wait := moment.Sub(e.node.Now); wait > 0 && (e.RequeueAfter == 0 || wait < e.RequeueAfter) {
		e.RequeueAfter = wait
	}
}
