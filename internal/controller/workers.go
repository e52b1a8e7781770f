package controller

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/util/workqueue"

	"github.com/hwrules/hwrules/internal/controller/lease"
	"github.com/hwrules/hwrules/internal/controller/nodesync"
	"github.com/hwrules/hwrules/internal/controller/ownpods"
)

const (
	// nodeWorkers is how many nodes are written at once. Planning itself is done one node at a time.
	nodeWorkers = 16
	// slotWorkers serve the nodes that hold a slot. Each of those costs several requests a turn, and must not delay the rest.
	// The API server may take 100 ms over each list of a node's pods, so with fewer workers a large rollout would mostly wait.
	slotWorkers = 16
	// probeWorkers ask whether blocked drains are still blocked.
	probeWorkers = 4
	// requestTimeout bounds one piece of work, so that a hung connection cannot hold a worker.
	requestTimeout = 30 * time.Second
)

// queue retries with two kinds of back-off. An outage usually ends by itself within seconds, and a refusal only when a person acts.
type queue struct {
	workqueue.TypedDelayingInterface[string]
	afterFailure, afterRefusal workqueue.TypedRateLimiter[string]
}

// newQueue returns one that shuts down when ctx ends.
func newQueue(ctx context.Context) *queue {
	q := &queue{
		TypedDelayingInterface: workqueue.NewTypedDelayingQueue[string](),
		afterFailure:           workqueue.NewTypedItemExponentialFailureRateLimiter[string](20*time.Millisecond, 15*time.Second),
		afterRefusal:           workqueue.NewTypedItemExponentialFailureRateLimiter[string](time.Second, time.Minute),
	}
	context.AfterFunc(ctx, q.ShutDown)
	return q
}

// finish ends the work on a key, and has it retried if it failed.
func (q *queue) finish(key string, err error) {
	switch {
	case err == nil:
		q.afterFailure.Forget(key)
		q.afterRefusal.Forget(key)
	case nodesync.NeedsPerson(err) || errors.Is(err, ownpods.ErrRefused):
		q.AddAfter(key, q.afterRefusal.When(key))
	default:
		q.AddAfter(key, q.afterFailure.When(key))
	}
	q.Done(key)
}

// onlyKey is that of a queue whose reconciler has one thing to sync.
const onlyKey = "all"

func (q *queue) requeue(delay time.Duration) { q.AddAfter(onlyKey, delay) }

func (q *queue) requeueNow() { q.Add(onlyKey) }

// workers run the reconcilers of one term.
type workers struct {
	ctx     context.Context
	group   *errgroup.Group
	lease   *lease.Guard
	monitor *monitor
}

// start has so many goroutines call handle for the keys of a queue, until the term ends.
func (w workers) start(count int, q *queue, handle func(ctx context.Context, key string)) {
	for range count {
		w.group.Go(func() error {
			for {
				key, closed := q.Get()
				if closed || w.ctx.Err() != nil || w.lease.Check() != nil {
					return nil
				}
				ctx, cancel := context.WithTimeout(w.ctx, requestTimeout)
				handle(ctx, key)
				cancel()
			}
		})
	}
}

// retrying returns a handler that queues a key again if its sync fails. what names the key in the log.
func (w workers) retrying(q *queue, what string, sync func(context.Context, string) error) func(context.Context, string) {
	return func(ctx context.Context, key string) {
		began := time.Now()
		err := sync(ctx, key)
		w.monitor.duration.Observe(time.Since(began).Seconds())
		if err != nil && w.ctx.Err() == nil {
			w.monitor.errors.Inc()
			slog.Error("will try again", what, key, "error", err)
		}
		q.finish(key, err)
	}
}

func (w workers) syncEach(q *queue, what string, sync func(context.Context, string) error) {
	w.start(1, q, w.retrying(q, what, sync))
}

func (w workers) syncAll(q *queue, what string, sync func(context.Context) error) {
	w.syncEach(q, what, func(ctx context.Context, _ string) error { return sync(ctx) })
}
