package rollout

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// preparation is work that a one-shot pod does for a rule, outside the steps of a disruption. The pod stays for as long as its
// result counts, and is the only record of it. Each kind has a file, prepare_<kind>.go.
type preparation struct {
	// ahead returns the task that must succeed before the node gets the rule's next revision, if there is one.
	ahead func(gatekeeper, *ruleState) (render.Task, bool)
	// startsLast keeps that task from starting until no other gate is closed.
	startsLast bool
	// askedWith is the report by which a rule's own pod asks for the task of onRequest.
	askedWith protocol.Outcome
	onRequest func(*snapshot, *ruleState) (render.Task, bool)
	// changesHost means that the rule counts as applied once the task has begun.
	changesHost bool

	// result has no Outcome until the pod's work is over.
	result func(*corev1.Pod) protocol.Report
	// running and failed say where the rule stands. stuck is for a pod that cannot start, or is past its time limit.
	running       func(*snapshot, render.Task) cause
	failed, stuck func(task render.Task, problem string) cause
	timeLimit     func(*ruleState) time.Duration
	// retry sees to it that a failed task runs again.
	retry func(*executor, *ruleState, render.Task)
	// lifetime is how long a success counts, or 0 for ever.
	lifetime time.Duration
}

// preparations is every kind. The list of gates says when those with ahead are waited for.
var preparations = []*preparation{&building, &pulling, &checking, &installing, &restoring, &counting, &trying}

// taskRetryDelay equals the kubelet's longest back-off.
const taskRetryDelay = 5 * time.Minute

func retryAfterDelay(e *executor, _ *ruleState, task render.Task) {
	e.runAgainAfter(task, taskRetryDelay)
}

func podIsFailing(_ render.Task, problem string) cause { return cause{state.PodFailing, problem} }

// isDone is a gate.
func (p *preparation) isDone(g gatekeeper, req request) *denial { return p.firstWait(g, req.rules) }

func (p *preparation) firstWait(g gatekeeper, rules ruleList) *denial {
	for _, r := range rules {
		if task, needed := p.ahead(g, r); needed {
			if wait := p.await(g.node, r, task); wait != nil {
				return wait
			}
		}
	}
	return nil
}

// hasNotFailed is a gate for a preparation that starts last. It comes before the budgets, so that a failure is what people see.
func (p *preparation) hasNotFailed(g gatekeeper, req request) *denial {
	for _, r := range req.rules {
		if task, needed := p.ahead(g, r); needed && isFailure(p.resultOf(g.node, task)) {
			return p.await(g.node, r, task)
		}
	}
	return nil
}

// await says where a task stands, or returns nil once it has succeeded.
func (p *preparation) await(node *snapshot, r *ruleState, task render.Task) *denial {
	result := p.resultOf(node, task)
	switch {
	case result.Outcome == protocol.Done && !p.hasExpired(node, task):
		return nil
	case !node.up:
		return &denial{cause: nodeDown}
	case isFailure(result):
		return &denial{cause: p.failed(task, result.Message)}
	}
	wait := node.whileTaskRuns(task, p.running(node, task), p.timeLimit(r))
	if wait.reason == state.PodFailing {
		wait.cause = p.stuck(task, wait.message)
	}
	return wait
}

func (p *preparation) resultOf(node *snapshot, task render.Task) protocol.Report {
	if pod := node.podOf(task); pod != nil {
		return p.result(pod)
	}
	return protocol.Report{}
}

func (p *preparation) hasExpired(node *snapshot, task render.Task) bool {
	return p.lifetime > 0 && node.Now.Sub(podstatus.FinishedAt(node.podOf(task))) >= p.lifetime
}

func isFailure(result protocol.Report) bool {
	return result.Outcome != "" && result.Outcome != protocol.Done
}

// prepare sees to it that a task runs, and runs again when it must. It returns nil once the task has succeeded.
func (e *executor) prepare(p *preparation, r *ruleState, task render.Task) *cause {
	e.runTask(task)
	switch result := p.resultOf(e.node, task); {
	case isFailure(result):
		p.retry(e, r, task)
	case result.Outcome == protocol.Done && p.lifetime > 0:
		e.runAgainAfter(task, p.lifetime)
	}
	return e.noteWait(p.await(e.node, r, task))
}

// prepareAhead looks after the tasks for the rules' next revisions. A node that is down gets no new pod, but keeps one that
// runs: the work may be why it has missed its heartbeats.
func (e *executor) prepareAhead() {
	for _, p := range preparations {
		for _, r := range e.rules {
			if p.ahead == nil {
				break
			}
			if task, needed := p.ahead(e.gates, r); needed && (e.node.podOf(task) != nil || e.mayStart(p, r, task)) {
				e.prepare(p, r, task)
			}
		}
	}
}

func (e *executor) mayStart(p *preparation, r *ruleState, task render.Task) bool {
	if !e.node.up || r.inDisruption {
		return false
	}
	denied := e.slotDenied[r.name]
	return !p.startsLast || (denied != nil && denied.reason == p.running(e.node, task).reason)
}

// prepareOnRequest runs the task that a rule's pod asks for, and then restarts that pod. It returns what the rule waits for, or nil.
func (e *executor) prepareOnRequest(r *ruleState) *cause {
	for _, p := range preparations {
		if p.onRequest == nil || r.current == nil {
			continue
		}
		task, possible := p.onRequest(e.node, r)
		asked := r.reports.Apply.Outcome == p.askedWith
		// A restart of the rule's pod hides its request for a while, and must not cut the task short.
		begun := possible && r.reports.Apply.Outcome == "" && e.node.podOf(task) != nil
		if !possible || (!asked && !begun) {
			continue
		}
		if p.changesHost {
			r.progress.AppliedIn = e.node.bootID
		}
		if wait := e.prepare(p, r, task); wait != nil {
			return wait
		}
		if asked {
			e.restartPod(r)
			return &podPending
		}
	}
	return nil
}
