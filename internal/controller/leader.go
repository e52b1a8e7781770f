package controller

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"

	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/controller/nodecache"
)

const (
	// nodeWorkers is how many nodes are written at once. Planning itself is done one node at a time.
	nodeWorkers = 16
	// requestTimeout bounds one piece of work, so that a hung connection cannot hold a worker.
	requestTimeout = 30 * time.Second
	// documentsKey is the only key of the documents' queue.
	documentsKey = "documents"
)

// leader is one term of leadership.
type leader struct {
	client    kubernetes.Interface
	config    Config
	namespace string
	monitor   *monitor
	recorder  record.EventRecorder
	lease     *leaseGuard
	// stopLeading ends the term.
	stopLeading context.CancelFunc

	nodes      *nodecache.Cache
	caches     caches
	documents  documents
	daemonSets daemonSets

	nodeQueue, daemonSetQueue, documentQueue queue
}

type queue = workqueue.TypedRateLimitingInterface[string]

func newQueue() queue {
	return workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](20*time.Millisecond, 15*time.Second))
}

func newLeader(client kubernetes.Interface, config Config, monitor *monitor) *leader {
	l := &leader{
		client: client, config: config, namespace: config.Render.Namespace, monitor: monitor,
		lease:      &leaseGuard{renewDeadline: config.renewDeadline()},
		daemonSets: daemonSets{upToDate: map[string]*appsv1.DaemonSet{}},
		nodeQueue:  newQueue(), daemonSetQueue: newQueue(), documentQueue: newQueue(),
	}
	l.nodes = nodecache.New(time.Now, l.nodeQueue.Add, l.daemonSetQueue.Add)
	return l
}

// lead reconciles until ctx ends, and returns only after every write has returned.
func (l *leader) lead(ctx context.Context) error {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcore.EventSinkImpl{Interface: l.client.CoreV1().Events("")})
	l.recorder = broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "hwrules"})
	l.monitor.nodes.Store(l.nodes)
	defer l.monitor.nodes.Store(nil)

	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() {
		l.nodeQueue.ShutDown()
		l.daemonSetQueue.ShutDown()
		l.documentQueue.ShutDown()
	})
	if !l.watch(ctx) {
		return nil
	}
	if l.config.RulesDir != "" {
		group.Go(func() error {
			return yamldoc.Watch(ctx, l.config.RulesDir, func() { l.documentQueue.Add(documentsKey) })
		})
	}

	startWorker := func(q queue, what string, sync func(context.Context, string) error) {
		group.Go(func() error {
			l.work(ctx, q, what, sync)
			return nil
		})
	}
	// Nodes and DaemonSets wait for the first load of the documents, because until then every rule would look deleted.
	startWorkers := sync.OnceFunc(func() {
		startWorker(l.daemonSetQueue, "daemonSet", l.syncDaemonSet)
		for range nodeWorkers {
			startWorker(l.nodeQueue, "node", l.syncNode)
		}
	})
	l.documentQueue.Add(documentsKey)
	startWorker(l.documentQueue, "load", func(ctx context.Context, _ string) error {
		err := l.syncDocuments(ctx)
		if l.documents.loaded {
			startWorkers()
		}
		return err
	})
	return group.Wait()
}

// work drains a queue, and retries each failure with a growing pause.
func (l *leader) work(ctx context.Context, q queue, what string, sync func(context.Context, string) error) {
	for {
		key, closed := q.Get()
		if closed || ctx.Err() != nil {
			return
		}
		if err := l.checkLease(); err != nil {
			return
		}
		began := time.Now()
		bounded, cancel := context.WithTimeout(ctx, requestTimeout)
		err := sync(bounded, key)
		cancel()
		l.monitor.duration.Observe(time.Since(began).Seconds())

		if err == nil {
			q.Forget(key)
		} else if ctx.Err() == nil {
			l.monitor.errors.Inc()
			slog.Error("will try again", what, key, "error", err)
			q.AddRateLimited(key)
		}
		q.Done(key)
	}
}
