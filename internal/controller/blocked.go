package controller

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
)

// A drain can wait on a PodDisruptionBudget for hours, and on hundreds of nodes at once. Such a node is not planned again and
// again. One pod of each budget is evicted as a dry run instead, and the node is planned when the answer changes.

const (
	maxProbePause = 30 * time.Second
	// probesPerSecond is for all nodes together. It lengthens the pause only when about 90 are blocked.
	probesPerSecond = 3
)

// blockedDrains holds the nodes whose evictions are refused.
type blockedDrains struct {
	queue *queue
	pace  workqueue.TypedRateLimiter[string]
	// blockers holds a []blocker for each node that is in the queue.
	blockers sync.Map
}

type blocker struct {
	// pod has only its namespace, name and UID.
	pod     *corev1.Pod
	refusal string
}

func newBlockedDrains() *blockedDrains {
	return &blockedDrains{queue: newQueue(), pace: workqueue.NewTypedMaxOfRateLimiter(
		workqueue.NewTypedItemExponentialFailureRateLimiter[string](time.Second, maxProbePause),
		&workqueue.TypedBucketRateLimiter[string]{Limiter: rate.NewLimiter(probesPerSecond, 10*probesPerSecond)},
	)}
}

func newBlocker(pod *corev1.Pod, refusal string) blocker {
	return blocker{&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}}, refusal}
}

func (b *blockedDrains) add(node string, blockers []blocker) {
	if _, queued := b.blockers.Swap(node, blockers); !queued {
		b.queue.AddAfter(node, b.pace.When(node))
	}
}

func (l *leader) probeDrain(ctx context.Context, node string) {
	drains := l.blockedDrains
	defer drains.queue.Done(node)
	if l.stillBlocked(ctx, node) {
		drains.queue.AddAfter(node, drains.pace.When(node))
		return
	}
	drains.pace.Forget(node)
	drains.blockers.Delete(node)
	l.nodeQueue.Add(node)
}

// stillBlocked reports whether each budget refuses as before. Any error gives false, so that the node's own worker meets and retries it.
func (l *leader) stillBlocked(ctx context.Context, node string) bool {
	blockers, known := l.blockedDrains.blockers.Load(node)
	if !known || len(l.nodes.EvictionErrors(node)) == 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for _, b := range blockers.([]blocker) {
		if refusal, _ := l.evictPod(ctx, b.pod, []string{metav1.DryRunAll}); refusal != b.refusal {
			return false
		}
	}
	return true
}
