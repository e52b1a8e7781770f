package controller

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/hwrules/hwrules/internal/controller/nodecache"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/controller/recoverer"
	"github.com/hwrules/hwrules/internal/desired/render"
)

const (
	byNode      = "node"
	byDaemonSet = "daemonSet"
)

var podIndexers = cache.Indexers{
	byNode:      func(pod any) ([]string, error) { return []string{pod.(*corev1.Pod).Spec.NodeName}, nil },
	byDaemonSet: func(pod any) ([]string, error) { return daemonSetOf(pod.(*corev1.Pod)), nil },
}

// daemonSetOf names a pod's DaemonSet. The list is empty for a one-shot pod.
func daemonSetOf(pod *corev1.Pod) []string {
	if id := pod.Labels[render.RevisionLabel]; id != "" {
		return []string{render.DaemonSetName(pod.Labels[render.RuleLabel], id)}
	}
	return nil
}

// caches hold the controller's own namespace. Other people's pods are cached only once they have failed: a drain lists its node's.
type caches struct {
	failedPods cache.Store
	pods       cache.Indexer
	daemonSets cache.Store
	configMaps cache.Store
}

// watch starts the informers, and reports whether they have filled before ctx ended.
func (l *leader) watch(ctx context.Context) bool {
	core, apps := l.client.CoreV1().RESTClient(), l.client.AppsV1().RESTClient()
	podChanged := func(pod *corev1.Pod) { l.nodeQueue.Add(pod.Spec.NodeName) }
	podDeleted := func(pod *corev1.Pod) {
		podChanged(pod)
		for _, name := range daemonSetOf(pod) {
			l.daemonSetQueue.Add(name)
		}
	}
	nodeChanged := func(node *corev1.Node) {
		l.nodes.Observe(node)
		l.recoverer.Observe(node)
	}
	nodeDeleted := func(node *corev1.Node) {
		l.nodes.Forget(node.Name)
		l.recoverer.Forget(node)
		l.recheckStages()
	}
	configMapChanged := func(*corev1.ConfigMap) { l.documentQueue.Add(documentsKey) }

	nodes, nodesFilled := informer[corev1.Node]{
		client: core, resource: "nodes",
		trim: nodecache.Trim, changed: nodeChanged, deleted: nodeDeleted,
	}.start(ctx)
	pods, podsFilled := informer[corev1.Pod]{
		client: core, resource: "pods", namespace: l.namespace, selector: render.RuleLabel, indexers: podIndexers,
		trim: trimPod, changed: podChanged, deleted: podDeleted,
	}.start(ctx)
	daemonSets, daemonSetsFilled := informer[appsv1.DaemonSet]{
		client: apps, resource: "daemonsets", namespace: l.namespace, selector: render.RuleLabel,
		trim: dropManagedFields[*appsv1.DaemonSet], changed: l.daemonSetChanged, deleted: func(gone *appsv1.DaemonSet) { l.daemonSetQueue.Add(gone.Name) },
	}.start(ctx)
	configMaps, configMapsFilled := informer[corev1.ConfigMap]{
		client: core, resource: "configmaps", namespace: l.namespace,
		trim: dropManagedFields[*corev1.ConfigMap], changed: configMapChanged, deleted: configMapChanged,
	}.start(ctx)

	// Nothing waits for this one, since removing those pods only tidies up.
	failedPods, _ := informer[corev1.Pod]{
		client: core, resource: "pods", fieldSelector: recoverer.FailedPods,
		trim: recoverer.TrimFailedPod, changed: l.podFailed, deleted: func(*corev1.Pod) {},
	}.start(ctx)

	l.recoverer.Nodes = nodes
	l.caches = caches{failedPods: failedPods, pods: pods.(cache.Indexer), daemonSets: daemonSets, configMaps: configMaps}
	return cache.WaitForCacheSync(ctx.Done(), nodesFilled, podsFilled, daemonSetsFilled, configMapsFilled)
}

func (l *leader) daemonSetChanged(daemonSet *appsv1.DaemonSet) {
	if rev, err := objects.Revision(daemonSet); err == nil {
		l.nodes.AddRevision(rev)
	}
	l.daemonSetQueue.Add(daemonSet.Name)
}

func (c *caches) managedPods(node string) []*corev1.Pod {
	objects, _ := c.pods.ByIndex(byNode, node) // It fails only for an unknown index.
	pods := make([]*corev1.Pod, len(objects))
	for i, object := range objects {
		pods[i] = object.(*corev1.Pod)
	}
	return pods
}

func (c *caches) hasPods(daemonSet string) bool {
	keys, _ := c.pods.IndexKeys(byDaemonSet, daemonSet) // It fails only for an unknown index.
	return len(keys) > 0
}

// cached returns an object of the controller's namespace, or nil.
func cached[T any](objects cache.Store, namespace, name string) *T {
	object, _, _ := objects.GetByKey(namespace + "/" + name) // An in-memory store does not fail.
	typed, _ := object.(*T)
	return typed
}
