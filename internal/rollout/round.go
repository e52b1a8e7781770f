package rollout

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// round is the working memory of one call of Planner.Node.
type round struct {
	Input
	planner   *Planner
	ledger    *Ledger
	judgement *evaluate.Evaluation
	pools     []string
	boot      string
	up        bool
	// onHold is the admin's wish. labelsLost means that NFD has published the source's labels, and no longer does.
	onHold, labelsLost bool
	// retried is set in the one round that sees a new value of the retry annotation.
	retried bool

	before state.Node
	after  state.Node
	// items are the rules that have anything to do with the node, dependencies first.
	items []*item
	// displacing is set once an item is changing the host, which goes one rule at a time.
	displacing bool
	// keptTasks are the one-shot pods that this round still wants.
	keptTasks []*corev1.Pod
	reports   reportReader
	decision  Decision
}

func (p *Planner) newRound(in Input, ledger *Ledger) (*round, error) {
	// A damaged annotation counts as absent: the round rebuilds it from the labels.
	if errors.Is(in.Node.StateErr, state.ErrNewer) {
		return nil, in.Node.StateErr
	}
	before, judgement := in.Node.State, p.evaluator.Node(in.Node.Node)
	retry, scanned := in.Node.Annotations[label.RetryAnnotation], in.Node.Labels[label.Scanned] == "true"
	return &round{
		Input: in, planner: p, ledger: ledger, judgement: judgement,
		pools:      poolNames(judgement.Pools),
		boot:       in.Node.Status.NodeInfo.BootID,
		up:         Up(in.Node.Node),
		onHold:     in.Node.Labels[label.Hold] == "true",
		labelsLost: before.Scanned && !scanned,
		retried:    retry != "" && retry != before.Retry,
		before:     before,
		after: state.Node{
			Scanned: before.Scanned || scanned,
			Retry:   retry,
			Change:  before.Change.Clone(),
			Backoff: before.Backoff,
		},
	}, nil
}

func (r *round) run() Decision {
	r.gather()
	r.markDisruptive()
	r.aimChange()
	r.markStopping()
	for _, it := range slices.Backward(r.items) {
		r.retreat(it)
	}
	for _, it := range r.items {
		r.advance(it)
	}
	r.stepChange()
	r.sweepTasks()
	r.record()
	return r.decision
}

// record turns the working memory into the decision.
func (r *round) record() {
	r.after.Rules = make(map[string]state.Rule, len(r.items))
	r.decision.Revisions = make([]*revision.Revision, 0, len(r.items))
	for _, it := range r.items {
		if it.finished() {
			continue
		}
		it.entry.Ready = it.entry.Ready && it.entry.Running()
		r.after.Rules[it.name] = it.entry
		if it.entry.Running() && it.has != nil {
			r.decision.Revisions = append(r.decision.Revisions, it.has)
		}
		if it.targeted && it.want != nil {
			r.decision.Revisions = append(r.decision.Revisions, it.want)
		}
	}
	r.publishModes()
	r.decision.State = r.after
	r.decision.Events = events(r.before, r.after)
}

func (r *round) item(name string) *item {
	for _, it := range r.items {
		if it.name == name {
			return it
		}
	}
	return nil
}

func (r *round) knownRevision(rule, id string) *revision.Revision {
	if id == "" {
		return nil
	}
	return r.Revisions[render.DaemonSetName(rule, id)]
}

// recheckAt asks for another round no later than a moment that has yet to come.
func (r *round) recheckAt(moment time.Time) {
	if wait := moment.Sub(r.Now); wait > 0 && (r.decision.RequeueAfter == 0 || wait < r.decision.RequeueAfter) {
		r.decision.RequeueAfter = wait
	}
}

// stamp is the time as the annotation keeps it.
func (r *round) stamp() time.Time { return r.Now.UTC().Truncate(time.Second) }

func status(phase state.Phase, reason state.Reason, format string, args ...any) state.Status {
	if len(args) > 0 {
		format = fmt.Sprintf(format, args...)
	}
	return state.Status{Phase: phase, Reason: reason, Message: format}
}

func waiting(reason state.Reason, format string, args ...any) state.Status {
	return status(state.Waiting, reason, format, args...)
}
