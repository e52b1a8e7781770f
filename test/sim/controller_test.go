package sim

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hwrules/hwrules/internal/config/lastgood"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

const deleteGrace = time.Minute

// controller acts as the real one does. It plans a node only when something says to, so a missing wake-up shows as a stall.
type controller struct {
	w        *world
	inForce  *lastgood.State
	reloadAt time.Time
	planner  *rollout.Planner
	ledger   *budget.Ledger
	views    map[*node]*view
	// overlookSlots breaks the budget check on purpose: the ledger is not told of slots.
	overlookSlots bool
}

type view struct {
	object   *corev1.Node
	pods     []*corev1.Pod
	claim    budget.Usage
	refusals map[types.UID]string
	dirty    bool
	awaits   []budget.Key
	recheck  time.Time
}

// fate is what becomes of a write to a node.
type fate int

const (
	delivered fate = iota
	requestLost
	responseLost
)

// restartController forgets all that the cluster does not store.
func (w *world) restartController() {
	c := &controller{w: w, ledger: budget.NewLedger(), views: map[*node]*view{}}
	if old := w.controller; old != nil {
		c.inForce, c.overlookSlots = old.inForce, old.overlookSlots
	}
	w.controller = c
	// Nodes are counted before the documents are read, since a deleted daemon's rule stays only while a node runs it.
	noDocuments := rollout.New(&ruleset.Set{}, render.Options{})
	for _, n := range w.nodes {
		c.views[n] = &view{object: n.object, pods: generated(n)}
		c.ledger.Set(n.name, noDocuments.Usage(n.read(n.object)))
	}
	c.load()
	maps.DeleteFunc(w.daemonSets, func(_ string, rev *revision.Revision) bool {
		return c.ledger.Count(budget.Key{Kind: budget.RevisionUser, Name: rev.Rule, Detail: rev.ID}) == 0
	})
}

func (c *controller) load() {
	runs := func(rule string) bool {
		return c.ledger.Count(budget.Key{Kind: budget.RuleRevision, Name: rule}) > 0
	}
	next, result := lastgood.Next(c.inForce, c.w.documents.files(), c.w.now, deleteGrace, runs)
	unchanged := c.planner != nil && slices.Equal(c.inForce.Documents(), next.Documents())
	if c.inForce, c.reloadAt = next, result.Recheck; unchanged {
		return
	}
	c.planner = rollout.New(result.Set, render.Options{Namespace: "hwrules", Image: c.w.image})
	for _, n := range c.w.nodes {
		c.views[n].dirty = true
		c.charge(n)
	}
}

func (c *controller) charge(n *node) {
	v := c.views[n]
	usage := c.planner.Usage(n.read(v.object)).Union(v.claim)
	if c.overlookSlots {
		usage = slices.DeleteFunc(usage, func(r budget.Key) bool { return r.Kind == budget.PoolSlot })
	}
	for _, unused := range c.ledger.Set(n.name, usage) {
		delete(c.w.daemonSets, render.DaemonSetName(unused.Name, unused.Detail))
	}
}

func (c *controller) syncNode(n *node) {
	if v := c.views[n]; v.object != n.object {
		v.object, v.claim, v.dirty = n.object, nil, true
		c.charge(n)
	}
}

func (c *controller) syncPods(n *node) {
	if v, pods := c.views[n], generated(n); !slices.Equal(v.pods, pods) {
		v.pods, v.dirty = pods, true
	}
}

func generated(n *node) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, p := range n.pods {
		if p.revision != nil || p.task != nil {
			pods = append(pods, p.object)
		}
	}
	return pods
}

func (c *controller) due(n *node) bool {
	v := c.views[n]
	return v.dirty || slices.ContainsFunc(v.awaits, func(r budget.Key) bool { return c.ledger.Room(c.planner.Set(), r) > 0 })
}

func (c *controller) input(n *node) rollout.Input {
	v := c.views[n]
	in := rollout.Input{Node: n.read(v.object), ManagedPods: v.pods, EvictionErrors: v.refusals, Revisions: c.w.daemonSets, Now: c.w.now}
	if in.Node.State.Disruption != nil {
		in.ManagedPods = generated(n)
		if user := n.userPod(); user != nil {
			in.OtherPods = []*corev1.Pod{user.object}
		}
	}
	return in
}

func (c *controller) reconcile(n *node, outcome fate) {
	v, w := c.views[n], c.w
	if !c.due(n) && (v.recheck.IsZero() || w.now.Before(v.recheck)) {
		return
	}
	// A write that was dropped cannot land later here, so a claim need not outlive the next look at the node.
	if v.claim != nil {
		c.syncNode(n)
		v.claim = nil
		c.charge(n)
	}
	decision, err := c.planner.Plan(c.input(n), c.ledger)
	if err != nil {
		w.violate(n, "planning failed: %v", err)
		return
	}
	v.dirty, v.awaits, v.recheck = false, decision.BlockedOn, time.Time{}
	if decision.RequeueAfter > 0 {
		v.recheck = w.now.Add(decision.RequeueAfter)
	}
	if next := rollout.WithState(v.object, decision.State); rollout.Differs(v.object, next) && !c.write(n, next, decision, outcome) {
		v.dirty = true
		return
	}
	c.act(n, decision)
}

// write reports whether the controller knows that the state is stored.
func (c *controller) write(n *node, next *corev1.Node, decision rollout.Decision, outcome fate) bool {
	v, w := c.views[n], c.w
	v.claim = c.planner.UsageAfter(v.object, decision.State)
	c.charge(n)
	for _, rev := range decision.Revisions {
		w.daemonSets[render.DaemonSetName(rev.Rule, rev.ID)] = rev
	}
	if outcome == requestLost {
		return false
	}
	stored := next.ResourceVersion == n.object.ResourceVersion
	if stored {
		before := n.object
		next.ResourceVersion = w.nextSerial()
		n.object = next
		w.logf("  %s is now%s", n.name, summary(decision.State))
		w.checkWrite(n, before)
	}
	if outcome == responseLost {
		return false
	}
	c.syncNode(n)
	return stored
}

func (c *controller) act(n *node, decision rollout.Decision) {
	w := c.w
	for _, p := range n.pods {
		if slices.Contains(decision.Delete, p.object) {
			if p.revision != nil {
				w.checkStop(n, p)
			}
			w.terminate(p)
		}
	}
	for _, task := range decision.Create {
		if !slices.ContainsFunc(n.pods, func(p *pod) bool { return p.object.Name == task.PodName() }) {
			w.checkTask(n, task)
			w.addPod(n, &pod{task: &task}, metav1.ObjectMeta{
				Name:        task.PodName(),
				Labels:      map[string]string{render.RuleLabel: task.Rule, render.TaskLabel: string(task.Action)},
				Annotations: map[string]string{render.AttemptAnnotation: task.Attempt},
			}, corev1.PodSpec{})
		}
	}
	var refusals map[types.UID]string
	for _, victim := range decision.Evict {
		if n.protected {
			refusals = map[types.UID]string{victim.UID: "PodDisruptionBudget ml/infer allows no eviction of " + victim.Name}
		} else {
			w.logf("%s: evict %s", n.name, victim.Name)
			w.terminate(n.userPod())
		}
	}
	if v := c.views[n]; !maps.Equal(v.refusals, refusals) {
		v.refusals, v.dirty = refusals, true
	}
}

func (c *controller) revisionOn(n *node, rule string) *revision.Revision {
	return c.w.daemonSets[render.DaemonSetName(rule, n.state().Rules[rule].Revision)]
}

func summary(progress state.Node) string {
	text := ""
	if progress.Disruption != nil {
		text = " at " + string(progress.Disruption.Step)
	}
	for _, name := range slices.Sorted(maps.Keys(progress.Rules)) {
		text += " " + name + ":" + cmp.Or(string(progress.Rules[name].Reason), string(progress.Rules[name].Phase))
	}
	return text
}
