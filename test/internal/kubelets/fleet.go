// Package kubelets plays the kubelets of nodes that have none: it starts and stops their pods,
// and answers for hwrules-apply from a model of each host.
package kubelets

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/hwrules/hwrules/test/internal/lab"
)

const (
	byNode  = "node"
	workers = 4
)

// Fleet is the kubelets of one cluster.
type Fleet struct {
	client kubernetes.Interface
	pods   cache.Indexer
	queue  workqueue.TypedRateLimitingInterface[string]
	nodes  sync.Map // of *kubelet, by name
}

// Start runs the kubelets until ctx ends.
func Start(ctx context.Context, client kubernetes.Interface) *Fleet {
	f := &Fleet{
		client: client,
		queue:  workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](10*time.Millisecond, time.Second)),
	}
	changed := func(object any) {
		if pod, ok := object.(*corev1.Pod); ok {
			f.queue.Add(pod.Spec.NodeName)
		}
	}
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client.CoreV1().RESTClient(), "pods", "", fields.Everything()),
		ObjectType:    &corev1.Pod{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, object any) { changed(object) }},
		Indexers:      cache.Indexers{byNode: func(pod any) ([]string, error) { return []string{pod.(*corev1.Pod).Spec.NodeName}, nil }},
	})
	f.pods = store.(cache.Indexer)
	go informer.RunWithContext(ctx)
	context.AfterFunc(ctx, f.queue.ShutDown)
	for range workers {
		go f.work(ctx)
	}
	return f
}

// AddNode registers a node that has a kubelet.
func (f *Fleet) AddNode(ctx context.Context, name string, labels map[string]string, taints ...corev1.Taint) error {
	node := lab.NewNode(name, labels)
	node.Spec.Taints = taints
	k := &kubelet{client: f.client, host: newHost(name), ended: map[types.UID]corev1.PodStatus{}}
	k.published = k.host.BootID()
	node.Status.NodeInfo.BootID = k.published
	f.nodes.Store(name, k)
	_, err := f.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	return err
}

// Pods returns the cluster's pods, as the kubelets' watch has them.
func (f *Fleet) Pods() []*corev1.Pod {
	var pods []*corev1.Pod
	for _, object := range f.pods.List() {
		pods = append(pods, object.(*corev1.Pod))
	}
	return pods
}

// Host returns a copy of a node's host as it is now.
func (f *Fleet) Host(name string) Host {
	k := f.kubelet(name)
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.host.clone()
}

// Alter changes a node's host. Its failing containers then run again, as they would after a back-off.
func (f *Fleet) Alter(name string, change func(*Host)) {
	k := f.kubelet(name)
	k.mu.Lock()
	defer k.mu.Unlock()
	change(k.host)
	f.queue.Add(name)
}

func (f *Fleet) kubelet(name string) *kubelet {
	k, known := f.nodes.Load(name)
	if !known {
		panic(fmt.Sprintf("node %s was not added", name))
	}
	return k.(*kubelet)
}

func (f *Fleet) work(ctx context.Context) {
	for {
		name, closed := f.queue.Get()
		if closed {
			return
		}
		if err := f.sync(ctx, name); err != nil {
			f.queue.AddRateLimited(name)
		} else {
			f.queue.Forget(name)
		}
		f.queue.Done(name)
	}
}

func (f *Fleet) sync(ctx context.Context, name string) error {
	k, known := f.nodes.Load(name)
	if !known {
		return nil
	}
	objects, err := f.pods.ByIndex(byNode, name)
	pods := make([]*corev1.Pod, len(objects))
	for i, object := range objects {
		pods[i] = object.(*corev1.Pod)
	}
	return errors.Join(err, k.(*kubelet).sync(ctx, pods))
}
