// Package rollout is the centre of hwrules: from the documents, a node, its pods and the time, it decides
// the node's next state and what to do about it. It does no I/O.
package rollout

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// Planner plans for one set of documents. It is not safe for concurrent use.
type Planner struct {
	set       *ruleset.Set
	evaluator *evaluate.Evaluator
	options   render.Options
	// daemonSets remembers renderings by name.
	daemonSets map[string]*appsv1.DaemonSet
}

// New returns a planner. The set's Devices replace those of options.
func New(set *ruleset.Set, options render.Options) *Planner {
	options.Devices = set.Devices
	return &Planner{set: set, evaluator: evaluate.New(set), options: options, daemonSets: map[string]*appsv1.DaemonSet{}}
}

// Input is one node as last seen.
type Input struct {
	Node Node
	// ManagedPods are hwrules' own pods for the node.
	ManagedPods []*corev1.Pod
	// OtherPods are the other pods on the node. They are needed only while it holds a slot, and must then be fresh.
	OtherPods []*corev1.Pod
	// EvictionErrors say why each pod's last eviction was refused.
	EvictionErrors map[types.UID]string
	// Revisions are those that have, or had, a DaemonSet, by its name.
	Revisions map[string]*revision.Revision
	// DaemonSetErrors say why the API server refused a DaemonSet, by its name.
	DaemonSetErrors map[string]string
	Now             time.Time
}

// Decision is what to do about a node, in the order of its fields.
// Nothing after State may be done until State is stored, so that a crash repeats a step but never skips one.
type Decision struct {
	// Revisions must each have a DaemonSet.
	Revisions []*revision.Revision
	State     state.Node
	Events    []Event
	Delete    []*corev1.Pod
	Create    []render.Task
	Evict     []*corev1.Pod
	// BlockedOn are the resources that the node is short of. Plan it again when one has room.
	BlockedOn []Key
	// RequeueAfter is how soon to plan the node again even if nothing is seen to change; 0 is never.
	RequeueAfter time.Duration
}

// Plan decides a node's next step. It fails only for a node that a later release manages.
func (p *Planner) Plan(in Input, ledger *Ledger) (Decision, error) {
	r, err := p.newRound(in, ledger)
	if err != nil {
		return Decision{}, err
	}
	return r.run(), nil
}

// Usage returns what a node takes as it is stored.
func (p *Planner) Usage(node Node) Usage {
	progress := node.State
	if node.StateErr != nil && Tainted(node.Node) {
		progress.Change = &state.Change{}
	}
	// Labels count too, or a DaemonSet could go before a node that lost its annotation is adopted.
	var labelled Usage
	for name, id := range ruleLabels(node) {
		if _, known := progress.Rules[name]; !known {
			labelled = append(labelled, Key{RevisionUser, name, id})
		}
	}
	return append(p.UsageAfter(node.Node, progress), labelled...).normal()
}

// UsageAfter returns what a node would take in another state.
func (p *Planner) UsageAfter(node *corev1.Node, progress state.Node) Usage {
	return usage(progress, poolNames(p.evaluator.Pools(node)), Up(node))
}

// DaemonSet renders a revision. The result is shared, and must not be modified.
func (p *Planner) DaemonSet(rev *revision.Revision) *appsv1.DaemonSet {
	name := render.DaemonSetName(rev.Rule, rev.ID)
	if p.daemonSets[name] == nil {
		p.daemonSets[name] = render.DaemonSet(rev, p.options)
	}
	return p.daemonSets[name]
}

// Pod renders a task.
func (p *Planner) Pod(task render.Task) *corev1.Pod {
	return render.Pod(task, p.options)
}

// Set returns the documents that the planner works from.
func (p *Planner) Set() *ruleset.Set { return p.set }

// poolNames gives a node without a pool the default one.
func poolNames(pools []*ruleset.Pool) []string {
	if len(pools) == 0 {
		return []string{""}
	}
	names := make([]string, len(pools))
	for i, pool := range pools {
		names[i] = pool.Name
	}
	return names
}
