package controller

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/hwrules/hwrules/internal/render"
	"github.com/hwrules/hwrules/internal/store"
)

const byNode = "node"

var podIndexers = cache.Indexers{byNode: func(pod any) ([]string, error) { return []string{pod.(*corev1.Pod).Spec.NodeName}, nil }}

// caches hold the controller's own namespace. Other people's pods are never cached: a drain lists its node's.
type caches struct {
	pods       cache.Indexer
	daemonSets cache.Store
	configMaps cache.Store
}

// watch starts the informers, and reports whether they have filled before ctx ended.
func (l *leader) watch(ctx context.Context) bool {
	var filled []cache.InformerSynced
	start := func(getter cache.Getter, resource, namespace, selector string, options cache.InformerOptions) cache.Store {
		options.ListerWatcher = cache.NewFilteredListWatchFromClient(getter, resource, namespace, func(list *metav1.ListOptions) {
			list.LabelSelector = selector
			// "0" would accept a list from before the last leader's grants.
			if list.ResourceVersion == "0" {
				list.ResourceVersion = ""
			}
		})
		objects, informer := cache.NewInformerWithOptions(options)
		go informer.RunWithContext(ctx)
		filled = append(filled, informer.HasSynced)
		return objects
	}
	core, apps := l.client.CoreV1().RESTClient(), l.client.AppsV1().RESTClient()

	start(core, "nodes", "", "", handle(trimNode, l.fleet.observe, func(node *corev1.Node) { l.fleet.forget(node.Name) }))

	podChanged := func(pod *corev1.Pod) { l.nodeQueue.Add(pod.Spec.NodeName) }
	pods := handle(trimPod, podChanged, podChanged)
	pods.Indexers = podIndexers
	l.caches.pods = start(core, "pods", l.namespace, render.RuleLabel, pods).(cache.Indexer)

	daemonSetChanged := func(daemonSet *appsv1.DaemonSet) {
		if rev, err := store.Revision(daemonSet); err == nil {
			l.fleet.learn(rev)
		}
		l.daemonSetQueue.Add(daemonSet.Name)
	}
	l.caches.daemonSets = start(apps, "daemonsets", l.namespace, render.RuleLabel,
		handle(dropManagedFields[*appsv1.DaemonSet], daemonSetChanged, func(gone *appsv1.DaemonSet) { l.daemonSetQueue.Add(gone.Name) }))

	configMapChanged := func(*corev1.ConfigMap) { l.documentQueue.Add(documentsKey) }
	l.caches.configMaps = start(core, "configmaps", l.namespace, "", handle(dropManagedFields[*corev1.ConfigMap], configMapChanged, configMapChanged))

	return cache.WaitForCacheSync(ctx.Done(), filled...)
}

// handle gives an informer typed callbacks.
func handle[T any, P interface {
	*T
	runtime.Object
}](trim func(P) P, changed, deleted func(P)) cache.InformerOptions {
	return cache.InformerOptions{
		ObjectType: P(new(T)),
		Transform: func(object any) (any, error) {
			if typed, ok := object.(P); ok {
				return trim(typed), nil
			}
			return object, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { changed(object.(P)) },
			UpdateFunc: func(_, object any) { changed(object.(P)) },
			DeleteFunc: func(object any) {
				if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
					object = tombstone.Obj
				}
				if typed, ok := object.(P); ok {
					deleted(typed)
				}
			},
		},
	}
}

func (c *caches) generatedPods(node string) []*corev1.Pod {
	objects, _ := c.pods.ByIndex(byNode, node) // It fails only for an unknown index.
	pods := make([]*corev1.Pod, len(objects))
	for i, object := range objects {
		pods[i] = object.(*corev1.Pod)
	}
	return pods
}

// cached returns an object of the controller's namespace, or nil.
func cached[T any](objects cache.Store, namespace, name string) *T {
	object, _, _ := objects.GetByKey(namespace + "/" + name) // An in-memory store does not fail.
	typed, _ := object.(*T)
	return typed
}
