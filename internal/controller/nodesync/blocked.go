package nodesync

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/nodecache"
)

// A drain can wait on a PodDisruptionBudget for hours, and on hundreds of nodes at once. Such a node is not planned again and
// again. One pod of each budget is evicted as a dry run instead, and the node is planned when the answer changes.
// A node that pods keep from a slot is probed at the same pace, with a list from the API server's cache.

const (
	maxProbePause = 30 * time.Second
	// probesPerSecond is for all nodes together. It lengthens the pause only when about 90 are blocked.
	probesPerSecond = 3
)

// Drains evicts pods, and probes the nodes whose evictions are refused.
type Drains struct {
	Pods  PodAPI
	Nodes *nodecache.Cache
	// Probes leads to Probe, at the times that Pace gives.
	NodeQueue, Probes kube.Queue
	Pace              workqueue.TypedRateLimiter[string]

	// blockers holds a []blocker for each node that is in Probes.
	blockers sync.Map
}

type blocker struct {
	// pod has only its namespace, name and UID.
	pod     *corev1.Pod
	refusal string
}

// NewProbePace returns the Pace of Drains.
func NewProbePace() workqueue.TypedRateLimiter[string] {
	return workqueue.NewTypedMaxOfRateLimiter(
		workqueue.NewTypedItemExponentialFailureRateLimiter[string](time.Second, maxProbePause),
		&workqueue.TypedBucketRateLimiter[string]{Limiter: rate.NewLimiter(probesPerSecond, 10*probesPerSecond)},
	)
}

func newBlocker(pod *corev1.Pod, refusal string) blocker {
	return blocker{&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}}, refusal}
}

func (d *Drains) add(node string, blockers []blocker) {
	if _, queued := d.blockers.Swap(node, blockers); !queued {
		d.Probes.AddAfter(node, d.Pace.When(node))
	}
}

// Probe queues a node once its drain is no longer blocked as it was.
func (d *Drains) Probe(ctx context.Context, node string) {
	if d.stillObstructed(ctx, node) {
		d.Probes.AddAfter(node, d.Pace.When(node))
		return
	}
	d.Pace.Forget(node)
	d.blockers.Delete(node)
	d.NodeQueue.Add(node)
}

// stillObstructed reports whether the node needs no more than another probe.
func (d *Drains) stillObstructed(ctx context.Context, node string) bool {
	if !d.Nodes.HasObstacles(node) {
		return d.stillBlocked(ctx, node)
	}
	if list, err := d.Pods.OnNode(ctx, node, anyVersion); err == nil {
		d.Nodes.RefreshObstacles(node, list.Items)
	} else {
		slog.Error("will try again", "node", node, "error", err)
	}
	// A disruption may be draining for some rules, while pods keep another from joining it.
	return len(d.Nodes.EvictionErrors(node)) == 0 || d.stillBlocked(ctx, node)
}

// stillBlocked reports whether each budget refuses as before. Any error gives false, so that the node's own worker meets and retries it.
func (d *Drains) stillBlocked(ctx context.Context, node string) bool {
	blockers, known := d.blockers.Load(node)
	if !known || len(blockers.([]blocker)) == 0 || len(d.Nodes.EvictionErrors(node)) == 0 {
		return false
	}
	for _, b := range blockers.([]blocker) {
		if refusal, _ := Evict(ctx, d.Pods, b.pod, kube.DryRun); refusal != b.refusal {
			return false
		}
	}
	return true
}
