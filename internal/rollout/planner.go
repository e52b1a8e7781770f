package rollout

import (
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// Planner plans for one set of documents. It is not safe for concurrent use.
type Planner struct {
	// FilesAreMissing says that some file has never been in force, so that its rules are unknown.
	FilesAreMissing bool

	set *ruleset.Set
	// latest is for all nodes but those of the pools in lagging, which wait for an edit.
	latest  *stageView
	lagging map[string]*stageView
	// watchedBy names, for each pool, the other waiting pools whose promotions go by its nodes.
	watchedBy map[string][]string
	stamp     state.Stamp
	// devicesDigest is "" if the users have no Devices.
	devicesDigest string
	options       render.Options
	// distinct has the expose of each rule that is distinct for any pool.
	distinct map[string]*distinctRule
	// daemonSets remembers renderings by name.
	daemonSets map[string]*appsv1.DaemonSet
}

// New returns a planner. The set's Devices replace those of options.
func New(set *ruleset.Set, options render.Options) *Planner {
	options.Devices = set.Devices
	p := &Planner{
		set: set, latest: &stageView{viewer: newViewer(set, set.Devices)}, lagging: map[string]*stageView{}, watchedBy: map[string][]string{},
		options: options, distinct: distinctRules(set), daemonSets: map[string]*appsv1.DaemonSet{},
	}
	if len(set.UserDevices) > 0 {
		p.devicesDigest = protocol.DevicesDigest([]byte(set.DevicesText()))
	}
	return p
}

// Set returns the documents that the planner works from.
func (p *Planner) Set() *ruleset.Set { return p.set }

// DaemonSet renders a revision. The result is shared, and must not be modified.
func (p *Planner) DaemonSet(rev *revision.Revision) *appsv1.DaemonSet {
	name := render.DaemonSetName(rev.Rule, rev.ID)
	if p.daemonSets[name] == nil {
		p.daemonSets[name] = render.DaemonSet(rev, p.options)
	}
	return p.daemonSets[name]
}

// ForgetDaemonSet drops a rendering that no node needs.
func (p *Planner) ForgetDaemonSet(name string) { delete(p.daemonSets, name) }

// Pod renders a task.
func (p *Planner) Pod(task render.Task) *corev1.Pod {
	return render.Pod(task, p.options)
}

// Usage returns what a node takes of the budgets, as it is stored.
func (p *Planner) Usage(node Node) budget.Usage {
	stored := node.State
	if stored.Disruption == nil && showsSlot(node) {
		stored.Disruption = &state.Disruption{}
	}
	// Labels count too. Otherwise a DaemonSet could be deleted before a node with a lost or restored annotation has been planned.
	var labelled budget.Usage
	for name, id := range ruleLabels(node) {
		labelled = append(labelled, budget.Key{Kind: budget.RevisionUser, Name: name, Detail: id})
		if expose := p.distinct[name]; expose != nil && isLabelledOnly(node, name) {
			labelled = append(labelled, placeUsage(node.Node, name, expose)...)
		}
	}
	return p.UsageAfter(node.Node, stored).Union(labelled)
}

// showsSlot reports whether a node's state or its taint says that it holds a slot.
func showsSlot(node Node) bool {
	// A later release's node is never planned, so a skip could not free its slot in any other way.
	if errors.Is(node.StateErr, state.ErrNewer) && node.Labels[label.Skip] == "true" {
		return false
	}
	return node.State.Disruption != nil || Tainted(node.Node)
}

// UsageAfter returns what a node would take of the budgets in another state.
func (p *Planner) UsageAfter(node *corev1.Node, next state.Node) budget.Usage {
	pools := p.latest.evaluator.Pools(node)
	usage := budget.UsageOf(next, poolNames(pools), Up(node), Cordoned(node))
	for i, key := range usage {
		if key.Kind == budget.RuleStarting {
			usage[i] = p.stageOf(pools).startingKey(key.Name)
		}
	}
	for name, expose := range p.distinct {
		if holdsPlace(next, name) && next.Rules[name].Wanted.But != string(state.DeviceLost) {
			usage = usage.Union(placeUsage(node, name, expose))
		}
	}
	return usage
}

// PoolNames lists the pools, the default one first.
func (p *Planner) PoolNames() []string {
	names := []string{""}
	for _, pool := range p.set.Pools {
		names = append(names, pool.Name)
	}
	return names
}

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

// PoolTitle names a pool in a sentence.
func PoolTitle(name string) string {
	if name == "" {
		return "the default pool"
	}
	return "pool " + name
}
