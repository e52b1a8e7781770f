package sim

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hwrules/hwrules/internal/config/lastgood"
	"github.com/hwrules/hwrules/internal/controller/nodecache"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/stage"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

const deleteGrace = time.Minute

// controller drives the real node cache as internal/controller does, with the world in place of the API server.
// It plans a node only when the cache or a watch queues it, so a missing wake-up shows as a stall.
type controller struct {
	w        *world
	inForce  *lastgood.State
	stages   stage.Progress
	reloadAt time.Time
	planner  *rollout.Planner
	cache    *nodecache.Cache
	views    map[string]*view
	// daemonSetQueue names the DaemonSets that the cache wants looked at.
	daemonSetQueue map[string]bool
	// spared names those that are to be looked at again later.
	spared map[string]bool
	// overlookGrants breaks the budget check on purpose: the cache is told that a stored grant has failed.
	overlookGrants bool
	// overlookCanaries breaks the stages on purpose: every edit counts as ready there.
	overlookCanaries bool
}

// view stands in for the informers and the work queue, for one node.
type view struct {
	// watched and pods are what the watches last delivered.
	watched   *corev1.Node
	pods      []*corev1.Pod
	queued    bool
	requeueAt time.Time
}

// restartController forgets all that the cluster does not store.
func (w *world) restartController() {
	w.waitOutLease()
	c := &controller{w: w, views: map[string]*view{}, daemonSetQueue: map[string]bool{}, spared: map[string]bool{}}
	c.cache = nodecache.New(
		func() time.Time { return w.now },
		func(node string) { c.views[node].queued = true },
		func(daemonSet string) { c.daemonSetQueue[daemonSet] = true },
	)
	if old := w.controller; old != nil {
		c.inForce, c.overlookGrants, c.overlookCanaries = old.inForce, old.overlookGrants, old.overlookCanaries
		var err error
		if c.stages, err = stage.Unmarshal(old.stages.Marshal()); err != nil {
			w.violate(w.nodes[0], "the stages cannot be read back: %v", err)
		}
	}
	w.controller = c

	// The watches fill before the documents are read, since a deleted daemon's rule stays only while a node runs it.
	for _, n := range w.nodes {
		c.views[n.name] = &view{watched: n.object, pods: managedPods(n)}
		c.cache.Observe(nodecache.Trim(n.object))
	}
	for name, rev := range w.daemonSets {
		c.cache.AddRevision(rev)
		c.daemonSetQueue[name] = true
	}
	c.load()
}

func (c *controller) load() {
	next, result := lastgood.Next(c.inForce, c.w.documents.files(), c.w.now, deleteGrace, c.cache.RuleInUse, c.stages.Documents()...)
	unchanged := c.planner != nil && slices.Equal(c.inForce.Documents(), next.Documents())
	c.stages = c.stages.WithEdits(cmp.Or(c.inForce, next).Documents(), next.Documents())
	c.inForce, c.reloadAt = next, result.Recheck
	if unchanged {
		return
	}
	c.planner = rollout.New(result.Set, c.w.renderOptions())
	c.applyStages()
	c.w.noteProvenEditions()
	for _, write := range c.w.inFlight {
		write.documents = append(write.documents, result.Set)
	}
}

func (w *world) renderOptions() render.Options {
	return render.Options{Namespace: "hwrules", Image: w.image, StartupTaint: label.StartingTaint}
}

func (c *controller) applyStages() {
	c.cache.SetPlanner(c.planner.WithLags(c.stages.Lags(c.inForce.Documents(), c.planner.Set())))
	c.syncDaemonSets()
}

// promote follows leader.nextStages.
func (c *controller) promote() {
	witness := c.cache.Witness(func(node string) []*corev1.Pod { return c.views[node].pods })
	if c.overlookCanaries {
		witness = func(string, []string) stage.Evidence { return stage.Evidence{} }
	}
	before := c.stages
	c.stages, _ = before.Promoted(c.planner.Set(), witness, c.w.now)
	if !c.stages.HoldsBackTheSame(before) {
		c.w.logf("  edits are promoted")
		c.w.nextSerial()
		c.applyStages()
		// A deleted Device may no longer be needed.
		c.load()
	}
}

// syncDaemonSets empties the queue of DaemonSets. It runs as early as it can, so that a premature deletion shows.
func (c *controller) syncDaemonSets() {
	for name := range c.daemonSetQueue {
		c.syncDaemonSet(name)
		if c.cache.SparedFor(name) > 0 {
			c.spared[name] = true
		}
	}
	clear(c.daemonSetQueue)
}

// requeueSpared queues the DaemonSets whose time is up.
func (c *controller) requeueSpared() {
	for name := range c.spared {
		if c.cache.SparedFor(name) > 0 {
			continue
		}
		// No write lands later than requestLimit, and the watch is taken to lag by less than as much again.
		for _, n := range c.w.nodes {
			c.watchNode(n)
		}
		delete(c.spared, name)
		c.daemonSetQueue[name] = true
	}
	c.syncDaemonSets()
}

func (c *controller) syncDaemonSet(name string) {
	daemonSet, needed := c.cache.DesiredDaemonSet(name)
	if !needed {
		delete(c.w.daemonSets, name)
		return
	}
	if daemonSet != nil && c.w.daemonSets[name] == nil {
		rev, err := objects.Revision(daemonSet)
		if err != nil {
			c.w.violate(c.w.nodes[0], "DaemonSet %s cannot be read back: %v", name, err)
			return
		}
		c.w.daemonSets[name] = rev
	}
}

// watchNode lets the watch of nodes catch up with one node.
func (c *controller) watchNode(n *node) {
	if v := c.views[n.name]; v.watched != n.object {
		v.watched = n.object
		c.cache.Observe(nodecache.Trim(n.object))
		c.syncDaemonSets()
	}
}

// watchPods lets the watch of pods catch up with one node.
func (c *controller) watchPods(n *node) {
	if v, pods := c.views[n.name], managedPods(n); !slices.Equal(v.pods, pods) {
		v.pods, v.queued = pods, true
	}
}

func managedPods(n *node) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, p := range n.pods {
		if p.revision != nil || p.task != nil {
			pods = append(pods, p.object)
		}
	}
	return pods
}

func (c *controller) queued(n *node) bool { return c.views[n.name].queued }

// requeueAfter keeps the earliest time asked for, as a work queue does.
func (c *controller) requeueAfter(n *node, delay time.Duration) {
	v, at := c.views[n.name], c.w.now.Add(delay)
	if v.requeueAt.IsZero() || at.Before(v.requeueAt) {
		v.requeueAt = at
	}
}

// reconcile syncs a node if it is queued. If that writes the node, the write has the given fate.
func (c *controller) reconcile(n *node, outcome fate) {
	v := c.views[n.name]
	if !v.requeueAt.IsZero() && !c.w.now.Before(v.requeueAt) {
		v.queued, v.requeueAt = true, time.Time{}
	}
	if v.queued {
		v.queued = false
		c.syncNode(n, outcome)
		c.syncDaemonSets()
	}
}

// syncNode follows leader.syncNode, call for call.
func (c *controller) syncNode(n *node, outcome fate) {
	if c.cache.PendingWriteExpired(n.name) {
		c.cache.Confirm(n.object)
		c.cache.DropPendingWrites(n.name)
	}
	in := c.input(n)
	plan, err := c.cache.Decide(in)
	if errors.Is(err, state.ErrNewer) {
		return
	}
	if err != nil {
		c.w.violate(n, "planning failed: %v", err)
		return
	}
	if !c.dryRun(plan.DryRunPods) {
		c.cache.Abandon(n.name, plan)
		return
	}

	switch {
	case plan.Next != nil:
		stored := c.storeNode(n, in.Node, plan, outcome)
		if !stored {
			return
		}
	case plan.EarlierWritePending:
		c.requeueAfter(n, nodecache.PendingWriteLifetime/4)
		return
	}
	if plan.RequeueAfter > 0 {
		c.requeueAfter(n, plan.RequeueAfter)
	}
	c.act(n, plan)
}

// takeTurn lets the watches catch up on a node, and then reconciles it.
func (c *controller) takeTurn(n *node) {
	c.watchNode(n)
	c.watchPods(n)
	c.reconcile(n, delivered)
}

// dryRun follows leader.dryRun, but asks for every pod.
func (c *controller) dryRun(pods []nodecache.Pod) (accepted bool) {
	refusal := ""
	if c.w.policy.refusesPods {
		refusal = "a quota says no"
	}
	for _, pod := range pods {
		c.cache.SetPodError(pod, refusal)
	}
	return len(pods) == 0 || refusal == ""
}

// input follows leader.plannerInput. It also gives the revisions, for a forecast; Decide replaces them with its own.
func (c *controller) input(n *node) rollout.Input {
	seen, _ := c.cache.Node(n.name)
	watched := c.views[n.name].pods
	in := rollout.Input{Node: seen, ManagedPods: watched, Revisions: c.w.daemonSets, Now: c.w.now}
	if !c.cache.NeedsPodList(seen) {
		return in
	}
	in.ManagedPods, in.PodsListed = managedPods(n), true
	if user := n.userPod(); user != nil {
		in.OtherPods, in.ClaimDrivers = []*corev1.Pod{user.object}, user.claimDrivers()
	}
	c.cache.SetPodCacheLags(n.name, !slices.Equal(in.ManagedPods, watched))
	return in
}

// storeNode follows leader.storeNode, and reports whether the controller knows that the state is stored.
func (c *controller) storeNode(n *node, seen rollout.Node, plan *nodecache.Plan, outcome fate) bool {
	for _, name := range plan.DaemonSets {
		c.syncDaemonSet(name)
	}
	if c.w.policy.refusesNodeWrites {
		c.cache.RefuseWrite(n.name, plan)
		c.cache.Abandon(n.name, plan)
		c.requeueAfter(n, time.Minute)
		return false
	}
	takesSlot := !rollout.Tainted(seen.Node) && plan.State.Disruption != nil
	stored := c.w.send(&write{node: n, next: plan.Next, fenced: takesSlot}, outcome)
	switch {
	case outcome != delivered:
		// The controller sees an error, and tries again.
		c.views[n.name].queued = true
		return false
	case takesSlot && c.overlookGrants:
		c.cache.DropPendingWrites(n.name)
		return false
	}
	// This is either the response, or the read that follows a conflict.
	c.cache.Confirm(n.object)
	return stored
}

func (c *controller) act(n *node, decision *nodecache.Plan) {
	w := c.w
	for _, p := range n.pods {
		if slices.Contains(decision.Delete, p.object) {
			if p.revision != nil {
				w.checkStop(n, p)
			}
			w.terminate(p)
		}
	}
	for i, task := range decision.Create {
		if c.dryRun(decision.Pods[i:i+1]) && !slices.ContainsFunc(n.pods, func(p *pod) bool { return p.object.Name == task.PodName() }) {
			w.checkTask(n, task)
			w.addPod(n, &pod{task: &task}, metav1.ObjectMeta{
				Name:        task.PodName(),
				Labels:      map[string]string{render.RuleLabel: task.Rule, render.TaskLabel: string(task.Action)},
				Annotations: map[string]string{render.AttemptAnnotation: task.Attempt},
			}, corev1.PodSpec{})
		}
	}
	var evictionErrors map[types.UID]string
	for _, victim := range decision.Evict {
		if n.protected {
			evictionErrors = map[types.UID]string{victim.UID: "PodDisruptionBudget ml/infer allows no eviction of " + victim.Name}
		} else {
			w.logf("%s: evict %s", n.name, victim.Name)
			w.terminate(n.userPod())
		}
	}
	c.cache.SetEvictionErrors(n.name, evictionErrors)
	if len(evictionErrors) > 0 {
		// This stands in for leader.probeDrain.
		c.requeueAfter(n, 5*time.Second)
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
