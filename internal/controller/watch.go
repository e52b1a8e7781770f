package controller

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/nodecache"
	"github.com/hwrules/hwrules/internal/controller/ownpods"
	"github.com/hwrules/hwrules/internal/controller/recoverer"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout/recovery"
)

// watches hold the nodes and the controller's own namespace. Other people's pods are held only once they have failed: a drain lists its node's.
type watches struct {
	nodes, failedPods cache.Store
	pods              ownpods.Store
	daemonSets        kube.Store[appsv1.DaemonSet]
	configMaps        kube.Store[corev1.ConfigMap]

	// No reconciler starts before the needed ones have filled. Removing failed pods only tidies up.
	needed  []cache.Controller
	tidying cache.Controller
}

// newWatches says which change wakes which reconciler. It starts nothing.
func (l *leader) newWatches(client kubernetes.Interface) watches {
	core, apps, namespace, q := client.CoreV1().RESTClient(), client.AppsV1().RESTClient(), l.config.Render.Namespace, l.queues
	nodes, nodesWatch := informer[corev1.Node]{
		client: core, resource: "nodes", trim: nodecache.Trim,
		changed: func(node *corev1.Node) {
			l.cache.Observe(node)
			l.recoverer.Observe(node)
		},
		deleted: func(node *corev1.Node) {
			l.cache.Forget(node.Name)
			l.recoverer.Forget(node)
			l.documents.Stages.Recheck()
		},
	}.create()
	pods, podsWatch := informer[corev1.Pod]{
		client: core, resource: "pods", namespace: namespace, selector: render.RuleLabel, indexers: ownpods.Indexers, trim: ownpods.Trim,
		changed: func(pod *corev1.Pod) { q.nodes.Add(pod.Spec.NodeName) },
		deleted: func(pod *corev1.Pod) {
			q.nodes.Add(pod.Spec.NodeName)
			for _, name := range ownpods.DaemonSetOf(pod) {
				q.daemonSets.Add(name)
			}
		},
	}.create()
	daemonSets, daemonSetsWatch := informer[appsv1.DaemonSet]{
		client: apps, resource: "daemonsets", namespace: namespace, selector: render.RuleLabel, trim: dropManagedFields[*appsv1.DaemonSet],
		changed: func(daemonSet *appsv1.DaemonSet) { l.daemonSets.Observe(daemonSet) },
		deleted: func(daemonSet *appsv1.DaemonSet) { q.daemonSets.Add(daemonSet.Name) },
	}.create()
	configMapChanged := func(*corev1.ConfigMap) { q.documents.requeueNow() }
	configMaps, configMapsWatch := informer[corev1.ConfigMap]{
		client: core, resource: "configmaps", namespace: namespace, trim: dropManagedFields[*corev1.ConfigMap],
		changed: configMapChanged, deleted: configMapChanged,
	}.create()
	failedPods, failedPodsWatch := informer[corev1.Pod]{
		client: core, resource: "pods", fieldSelector: recoverer.FailedPods, trim: recoverer.TrimFailedPod,
		changed: func(pod *corev1.Pod) {
			if recovery.IsRejectedReplica(pod) {
				q.rejectedPods.Add(cache.MetaObjectToName(pod).String())
			}
		},
		deleted: func(*corev1.Pod) {},
	}.create()

	return watches{
		nodes: nodes, failedPods: failedPods, pods: ownpods.Store{Indexer: pods.(cache.Indexer)},
		daemonSets: kube.Store[appsv1.DaemonSet]{Store: daemonSets, Namespace: namespace},
		configMaps: kube.Store[corev1.ConfigMap]{Store: configMaps, Namespace: namespace},
		needed:     []cache.Controller{nodesWatch, podsWatch, daemonSetsWatch, configMapsWatch}, tidying: failedPodsWatch,
	}
}

// start reports whether the watches have filled before ctx ended.
func (w watches) start(ctx context.Context) bool {
	go w.tidying.RunWithContext(ctx)
	var filled []cache.InformerSynced
	for _, watch := range w.needed {
		go watch.RunWithContext(ctx)
		filled = append(filled, watch.HasSynced)
	}
	return cache.WaitForCacheSync(ctx.Done(), filled...)
}
