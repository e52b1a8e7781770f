package rollout

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/rollout/drain"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// Drain evicts the pods that the disruption would disturb. The node is tainted, so none takes their place. The rules' own pods
// keep running and the host is untouched, so a drain that times out can simply be abandoned. The exception is a committed
// disruption that has started over, after an edit or a retry: its host may be half changed, so it keeps the slot.

const (
	minPollInterval = time.Second
	maxPollInterval = 30 * time.Second
	maxBackoff      = time.Hour
)

func waitForDrain(*executor, *ruleState) cause {
	return because(state.Draining, "draining the node")
}

func exitDrain(e *executor, targets ruleList) transition {
	scope := drainScope(e.node, e.rules, targets)
	e.disruption.Staying = scope.Staying(e.node.OtherPods)
	if blocker := e.requestEvictions(scope); blocker != nil {
		return transition{blocker: blocker}
	}
	if blocker := e.awaitUsersThatStay(targets); blocker != nil {
		return transition{blocker: blocker}
	}
	e.rememberDependents(targets)
	return transition{next: state.StepLeave}
}

// requestEvictions adds each pod in the scope to the decision's evictions. It returns nil once all of them have gone.
func (e *executor) requestEvictions(scope drain.Scope) *cause {
	if !scope.All && len(scope.Resources) > 0 {
		if wait := e.awaitClaimDrivers(); wait != nil {
			return wait
		}
	}
	scope.Final = e.disruption.Step != state.StepDrain
	remaining := scope.Pods(e.node.OtherPods)
	if len(remaining) == 0 {
		return nil
	}
	// The gates have found none, but an edit may have widened the drain since, or a pod have lost its controller.
	if obstacles := scope.Obstacles(remaining); len(obstacles) > 0 {
		e.pollPods()
		return new(inTheWay(obstacles))
	}
	e.disruption.Evicting = true
	return e.evict(remaining, e.disruption.Since)
}

// evict returns nil if there are no pods. since is when the wait for them began.
func (e *executor) evict(remaining []*corev1.Pod, since time.Time) *cause {
	if len(remaining) == 0 {
		return nil
	}
	var refusal string
	for _, pod := range remaining {
		if pod.DeletionTimestamp == nil && !slices.Contains(e.Evict, pod) {
			e.Evict = append(e.Evict, pod)
			refusal = cmp.Or(refusal, e.node.EvictionErrors[pod.UID])
		}
	}
	if refusal != "" {
		// The controller plans the node again when the API server's answer changes.
		return &cause{state.Draining, refusal}
	}
	e.pollPodsSince(since)
	return new(because(state.Draining, "waiting for pod %s/%s to leave", remaining[0].Namespace, remaining[0].Name))
}

// awaitClaimDrivers returns nil if it is known whose devices the pods' claims have.
func (e *executor) awaitClaimDrivers() *cause {
	if e.node.ClaimError == "" {
		return nil
	}
	e.pollPods()
	return &cause{state.Draining, e.node.ClaimError}
}

// pollPods has the node planned again, because other people's pods are not watched. The pause grows with the wait.
func (e *executor) pollPods() { e.pollPodsSince(e.disruption.Since) }

func (e *executor) pollPodsSince(since time.Time) {
	pause := e.node.Now.Sub(since) / 8
	e.requeueAt(e.node.Now.Add(min(max(pause, minPollInterval), maxPollInterval)))
}

// rememberDependents notes the ready rules that the disruption is about to stop. Verify waits until they are ready again.
func (e *executor) rememberDependents(targets ruleList) {
	for _, r := range e.rules.dependentsOf(targets) {
		if r.ready() && !slices.Contains(e.disruption.Dependents, r.name) {
			e.disruption.Dependents = append(e.disruption.Dependents, r.name)
		}
	}
}

// abandonDrain frees the slot after a timeout. The node then leaves it to others for a time, which doubles with each timeout.
func (e *executor) abandonDrain(first *ruleState) {
	backoff := nextBackoff(e.node, e.timeout, cmp.Or(e.blocker, &first.outcome).message)
	e.disruption, e.backoff, e.blocker = nil, backoff, new(backingOff(backoff))
	e.Evict = nil
	e.requeueAt(backoff.Until)
}

func nextBackoff(node *snapshot, firstPause time.Duration, blocker string) *state.Backoff {
	backoff := &state.Backoff{Timeouts: 1, Blocker: blocker}
	if former := backoffInForce(node); former != nil {
		backoff.Timeouts += former.Timeouts
	}
	// The doubling stops early enough not to overflow.
	pause := min(firstPause, maxBackoff) << min(backoff.Timeouts-1, 12)
	pause = max(time.Second, min(pause, maxBackoff))
	backoff.Until = node.timestamp().Add(pause).Truncate(time.Second)
	return backoff
}

func backingOff(backoff *state.Backoff) cause {
	if backoff.TaintRemoved {
		return because(state.TaintRemoved, "%s; exempt it there. The node tries again at %s", backoff.Blocker, backoff.Until.Format(state.TimeLayout))
	}
	return because(state.DrainTimedOut, "the drain timed out, and is tried again at %s: %s", backoff.Until.Format(state.TimeLayout), backoff.Blocker)
}
