package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/controller/daemonsets"
	docsync "github.com/hwrules/hwrules/internal/controller/documents"
	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/lease"
	"github.com/hwrules/hwrules/internal/controller/nodecache"
	"github.com/hwrules/hwrules/internal/controller/nodesync"
	"github.com/hwrules/hwrules/internal/controller/ownpods"
	"github.com/hwrules/hwrules/internal/controller/stages"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/stage"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

const (
	deleteGrace = time.Minute
	namespace   = "hwrules"
	// probePause is between two probes of a blocked drain.
	probePause = 5 * time.Second
)

// controller is one term of the real reconcilers, with the world in place of the API server, and turns in place of goroutines.
// A reconciler runs only when something has queued it, so a missing wake-up shows as a stall.
type controller struct {
	w *world
	// identity is in the Lease while this controller leads, and image is its own.
	identity, image string
	// pausedFor is how far its clock has run since it last renewed the Lease.
	pausedFor time.Duration

	cache      *nodecache.Cache
	nodes      *nodesync.Reconciler
	daemonSets *daemonsets.Reconciler
	documents  *docsync.Reconciler
	queues     struct{ nodes, daemonSets, probes, documents, refusedPods *queue }
	views      map[string]*view
	// fate is that of the sync under way.
	fate fate
}

// sabotage breaks the controller on purpose, to show that the invariants can fail.
type sabotage struct {
	// overlookGrants tells it that a stored grant was refused.
	overlookGrants bool
	// overlookCanaries has every edit count as ready there.
	overlookCanaries bool
}

func (s sabotage) distort(survey stage.Survey) stage.Survey {
	if s.overlookCanaries {
		for _, nodes := range survey {
			for i := range nodes {
				nodes[i].Rules = nil
			}
		}
	}
	return survey
}

// view is what the watches last delivered of one node.
type view struct {
	node *corev1.Node
	// pods includes the user's, for the API server's own cache.
	pods []*corev1.Pod
}

// restartController forgets all that the cluster does not store.
func (w *world) restartController() {
	w.waitOutLease()
	c := w.newController()
	w.controller = c
	for _, n := range w.nodes {
		c.watchNode(n)
		c.watchPods(n)
	}
	for _, name := range slices.Sorted(maps.Keys(w.daemonSets)) {
		c.watchDaemonSet(w.daemonSets[name].object, false)
	}
	c.load()
}

// newController connects the reconcilers as package controller does.
func (w *world) newController() *controller {
	w.terms++
	c := &controller{w: w, identity: fmt.Sprint("replica-", w.terms), image: w.image, views: map[string]*view{}}
	q, now := &c.queues, func() time.Time { return w.now }
	q.nodes, q.daemonSets, q.probes, q.documents, q.refusedPods = newQueue(now), newQueue(now), newQueue(now), newQueue(now), newQueue(now)
	c.cache = nodecache.New(now, q.nodes.Add, q.daemonSets.Add)

	guard := &lease.Guard{
		Leases: leaseAPI{w: w}, Identity: c.identity, RenewDeadline: leaseDuration * 2 / 3,
		Now: func() time.Time { return leaseRenewed.Add(c.pausedFor) }, EndTerm: func() {},
	}
	guard.Renewed(leaseRenewed)
	pods := ownpods.Store{Indexer: cache.NewIndexer(cache.MetaNamespaceKeyFunc, ownpods.Indexers)}
	events := kube.Events{Recorder: eventAPI{w: w}, ConfigMaps: w.configMaps}
	ownPods := ownpods.Writer{Client: ownPodAPI{c: c}, Nodes: c.cache, Requeue: q.refusedPods.requeue}
	syncDocuments := func() { q.documents.Add("") }

	c.daemonSets = &daemonsets.Reconciler{
		Client: daemonSetAPI{c: c}, Watched: kube.Store[appsv1.DaemonSet]{Store: cache.NewStore(cache.MetaNamespaceKeyFunc), Namespace: namespace},
		Pods: pods, OwnPods: ownPods, Nodes: c.cache, Lease: guard, Events: events, Queue: q.daemonSets,
		Prepare: func(context.Context, *appsv1.DaemonSet) error { return nil }, Unneeded: syncDocuments,
	}
	c.nodes = &nodesync.Reconciler{
		Client: nodeAPI{c: c}, AllPods: allPodAPI{c}, Namespace: namespace, Nodes: c.cache, Watched: pods, OwnPods: ownPods, DaemonSets: c.daemonSets,
		Drains: &nodesync.Drains{
			Pods: allPodAPI{c}, Nodes: c.cache, NodeQueue: q.nodes, Probes: q.probes,
			Pace: workqueue.NewTypedItemExponentialFailureRateLimiter[string](probePause, probePause),
		},
		Lease: guard, Events: events, Queue: q.nodes, Now: now, ErrorsChanged: syncDocuments,
	}
	survey := func() stage.Survey { return w.sabotage.distort(c.cache.Survey(pods.OnNode)) }
	c.documents = &docsync.Reconciler{
		ConfigMaps: &docsync.ConfigMaps{Client: configMapAPI{w: w}, Watched: w.configMaps},
		ReadDir:    func() ([]yamldoc.File, error) { return slices.Clone(w.files.present), nil },
		DaemonSets: func() []*appsv1.DaemonSet { return kube.Typed[appsv1.DaemonSet](c.daemonSets.Watched.List()) },
		Stages:     &stages.Tracker{Survey: survey, Now: now, Events: events, Requeue: q.documents.requeue},
		Problems:   &docsync.Problems{Events: events},
		Nodes:      c.cache, Render: w.renderOptions(), DeleteGrace: deleteGrace, Now: now, Requeue: q.documents.requeue, Changed: func([]*ruleset.Document) {},
	}
	return c
}

func (w *world) renderOptions() render.Options {
	return render.Options{Namespace: namespace, Image: w.image, StartupTaint: label.StartingTaint}
}

// load saves the files as the documents' knobs have them, and lets the controller read them.
func (c *controller) load() {
	c.w.files.present = c.w.presentFiles()
	c.w.followFiles()
	c.queues.documents.Add("")
	c.work()
}

// work empties the queues of the documents and the DaemonSets. It runs as early as it can, so that a premature deletion shows.
func (c *controller) work() {
	ctx, q := context.Background(), c.queues
	for {
		if q.documents.take("") {
			c.retryIfFailed(q.documents, "", c.documents.Sync(ctx))
			continue
		}
		if !c.documents.Loaded() || c.w.daemonSetWorkerStalls {
			return
		}
		names := q.daemonSets.takeAll()
		if len(names) == 0 {
			return
		}
		for _, name := range names {
			c.retryIfFailed(q.daemonSets, name, c.daemonSets.Sync(ctx, name))
		}
	}
}

func (c *controller) retryIfFailed(q *queue, key string, err error) {
	if err != nil {
		c.w.logf("  %v", err)
		q.AddAfter(key, 15*time.Second)
	}
}

// wake does the work that has come due, apart from syncing nodes.
func (c *controller) wake() {
	ctx, q := context.Background(), c.queues
	if q.daemonSets.anyDue() {
		// No write lands later than requestLimit, and the watch is taken to lag by less than as much again.
		for _, n := range c.w.nodes {
			c.watchNode(n)
		}
	}
	for _, name := range q.probes.takeAll() {
		c.nodes.Drains.Probe(ctx, name)
	}
	if q.refusedPods.take("") && c.nodes.OwnPods.RetryRefused(ctx) != nil {
		q.refusedPods.requeue(time.Second)
	}
	c.work()
}

// watchNode lets the watch of nodes catch up with one node.
func (c *controller) watchNode(n *node) {
	if c.views[n.name] == nil {
		c.views[n.name] = &view{}
	}
	if v := c.views[n.name]; v.node != n.object {
		v.node = n.object
		c.cache.Observe(nodecache.Trim(n.object))
	}
}

// watchPods lets the watch of pods catch up with one node.
func (c *controller) watchPods(n *node) {
	v, pods := c.views[n.name], n.podObjects()
	for _, pod := range v.pods {
		if isOwn(pod) && !slices.ContainsFunc(pods, func(other *corev1.Pod) bool { return other.UID == pod.UID }) {
			must(c.nodes.Watched.Delete(pod))
			c.queues.nodes.Add(n.name)
			for _, name := range ownpods.DaemonSetOf(pod) {
				c.queues.daemonSets.Add(name)
			}
		}
	}
	for _, pod := range pods {
		if isOwn(pod) && !slices.Contains(v.pods, pod) {
			must(c.nodes.Watched.Update(ownpods.Trim(pod)))
			c.queues.nodes.Add(n.name)
		}
	}
	v.pods = pods
}

func (c *controller) watchDaemonSet(daemonSet *appsv1.DaemonSet, deleted bool) {
	if deleted {
		must(c.daemonSets.Watched.Delete(daemonSet))
		c.queues.daemonSets.Add(daemonSet.Name)
		return
	}
	must(c.daemonSets.Watched.Update(daemonSet))
	c.daemonSets.Observe(daemonSet)
}

func (c *controller) queued(n *node) bool {
	return c.documents.Loaded() && c.queues.nodes.ready[n.name]
}

// reconcile syncs a node if it is queued.
func (c *controller) reconcile(n *node, outcome fate) {
	c.work()
	if !c.documents.Loaded() || !c.queues.nodes.take(n.name) {
		return
	}
	c.fate = outcome
	switch err := c.nodes.Sync(context.Background(), n.name); {
	case errors.Is(err, rollout.ErrPanic):
		c.w.violate(n, "%v", err)
	case nodesync.NeedsPerson(err):
		c.queues.nodes.AddAfter(n.name, time.Minute)
	case err != nil:
		c.queues.nodes.Add(n.name)
	}
	c.documents.Stages.Recheck()
	c.work()
}

// takeTurn lets the watches catch up on a node, and then reconciles it.
func (c *controller) takeTurn(n *node) {
	c.watchNode(n)
	c.watchPods(n)
	c.reconcile(n, delivered)
}

// pauseLeader stops the leader's process for so long that another replica takes over.
func (w *world) pauseLeader() {
	w.pausedLeader = w.controller
	w.pausedLeader.pausedFor = leaseDuration
	w.advanceClock(leaseDuration)
	w.restartController()
}

// wakeFormerLeader lets it go on with a node that it had just taken from its queue. Of its watches, only that of nodes has caught up.
func (w *world) wakeFormerLeader(n *node) {
	if c := w.pausedLeader; c != nil && c.documents.Loaded() {
		c.watchNode(n)
		c.fate = delivered
		_ = c.nodes.Sync(context.Background(), n.name) // What counts is that it writes nothing.
	}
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

func must(err error) {
	if err != nil {
		panic(err)
	}
}
