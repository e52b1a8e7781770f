package controller

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/keymutex"

	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/controller/nodecache"
	"github.com/hwrules/hwrules/internal/controller/recoverer"
)

// documentsKey is the only key of the documents' queue.
const documentsKey = "documents"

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

	nodes         *nodecache.Cache
	caches        caches
	documents     documents
	daemonSets    daemonSets
	classes       deviceClasses
	podWebhook    podWebhook
	blockedDrains *blockedDrains
	recoverer     *recoverer.Recoverer
	// editsWait is set while an edit has yet to be promoted to some pool.
	editsWait atomic.Bool

	nodeQueue, slotQueue, daemonSetQueue, documentQueue, refusedPodQueue, classQueue *queue
	recoveryQueue, rejectedPodQueue, podWebhookQueue                                 *queue
}

func newLeader(client kubernetes.Interface, config Config, monitor *monitor) *leader {
	l := &leader{
		client: client, config: config, namespace: config.Render.Namespace, monitor: monitor,
		lease:         &leaseGuard{renewDeadline: config.renewDeadline()},
		daemonSets:    daemonSets{locks: keymutex.NewHashed(daemonSetLocks)},
		documents:     documents{refusedVerdicts: map[string]string{}},
		classes:       deviceClasses{unchangedBy: map[string]*resourcev1.DeviceClass{}},
		blockedDrains: newBlockedDrains(),
		nodeQueue:     newQueue(), slotQueue: newQueue(), daemonSetQueue: newQueue(), documentQueue: newQueue(), refusedPodQueue: newQueue(), classQueue: newQueue(),
		recoveryQueue: newQueue(), rejectedPodQueue: newQueue(), podWebhookQueue: newQueue(),
	}
	l.nodes = nodecache.New(time.Now, l.nodeQueue.Add, l.daemonSetQueue.Add)
	return l
}

// lead reconciles until ctx ends, and returns only after every write has returned.
func (l *leader) lead(ctx context.Context) error {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcore.EventSinkImpl{Interface: l.client.CoreV1().Events("")})
	l.recorder = broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "hwrules"})
	l.recoverer = l.newRecoverer()
	l.monitor.nodes.Store(l.nodes)
	defer l.monitor.nodes.Store(nil)

	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() {
		for _, q := range []*queue{l.nodeQueue, l.slotQueue, l.daemonSetQueue, l.documentQueue, l.refusedPodQueue, l.classQueue, l.blockedDrains.queue, l.recoveryQueue, l.rejectedPodQueue, l.podWebhookQueue} {
			q.ShutDown()
		}
	})
	if !l.watch(ctx) {
		return nil
	}
	if l.config.RulesDir != "" {
		group.Go(func() error {
			return yamldoc.Watch(ctx, l.config.RulesDir, func() { l.documentQueue.Add(documentsKey) })
		})
	}

	start := func(q *queue, handle func(context.Context, string)) {
		group.Go(func() error {
			l.work(ctx, q, func(key string) { handle(ctx, key) })
			return nil
		})
	}
	startSyncing := func(q *queue, what string, sync func(context.Context, string) error) {
		start(q, func(ctx context.Context, key string) { l.reconcile(ctx, q, what, key, sync) })
	}
	// Nodes and DaemonSets wait for the first load of the documents, because until then every rule would look deleted.
	startWorkers := sync.OnceFunc(func() {
		startSyncing(l.daemonSetQueue, "daemonSet", l.syncDaemonSet)
		startSyncing(l.refusedPodQueue, "retry", l.retryRefusedPods)
		startSyncing(l.recoveryQueue, "recovery", l.recoverNode)
		startSyncing(l.rejectedPodQueue, "pod", l.removeRejectedPod)
		if l.config.DRA {
			startSyncing(l.classQueue, "sync", l.syncDeviceClasses)
		}
		if l.config.WebhookListen != "" {
			startSyncing(l.podWebhookQueue, "sync", l.syncPodWebhook)
		}
		for range nodeWorkers {
			start(l.nodeQueue, l.handleNode)
		}
		for range slotWorkers {
			start(l.slotQueue, l.handleNodeWithSlot)
		}
		for range probeWorkers {
			start(l.blockedDrains.queue, l.probeDrain)
		}
	})
	l.documentQueue.Add(documentsKey)
	startSyncing(l.documentQueue, "load", func(ctx context.Context, _ string) error {
		err := l.syncDocuments(ctx)
		if l.documents.loaded {
			startWorkers()
		}
		return err
	})
	return group.Wait()
}
