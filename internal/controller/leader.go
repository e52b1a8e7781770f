package controller

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/controller/lease"
)

// lead reconciles until ctx ends, and returns only after every write has returned. It reports whether one of them may yet land.
func lead(ctx context.Context, client kubernetes.Interface, config Config, guard *lease.Guard, monitor *monitor) (writesPending bool, _ error) {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcore.EventSinkImpl{Interface: client.CoreV1().Events("")})
	recorder := broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "hwrules"})

	group, ctx := errgroup.WithContext(ctx)
	l := newLeader(ctx, client, config, guard, recorder)
	monitor.term.Store(&term{l.cache, l.documents.Stages, l.documents.Problems})
	defer monitor.term.Store(nil)
	if !l.watches.start(ctx) {
		return false, nil
	}
	if config.RulesDir != "" {
		group.Go(func() error { return yamldoc.Watch(ctx, config.RulesDir, l.queues.documents.requeueNow) })
	}

	w := workers{ctx: ctx, group: group, lease: guard, monitor: monitor}
	startOthers := sync.OnceFunc(func() { l.startWorkers(w) })
	l.queues.documents.requeueNow()
	w.syncAll(l.queues.documents, "documents", func(ctx context.Context) error {
		err := l.documents.Sync(ctx)
		if l.documents.Loaded() {
			startOthers()
			l.queues.classes.requeueNow()
		}
		return err
	})
	err := group.Wait()
	return l.cache.AnyPendingWrite(), err
}

// startWorkers starts all but that of the documents.
func (l *leader) startWorkers(w workers) {
	q := l.queues
	w.syncEach(q.daemonSets, "daemonSet", l.daemonSets.Sync)
	w.syncAll(q.refusedPods, "refusedPods", l.nodes.OwnPods.RetryRefused)
	w.syncEach(q.recovery, "recovery", l.recoverer.SyncNode)
	w.syncEach(q.rejectedPods, "pod", l.recoverer.RemoveRejected)
	if l.config.DRA {
		w.syncAll(q.classes, "deviceClasses", l.classes.Sync)
	}
	if l.config.WebhookListen != "" {
		w.syncAll(q.podWebhook, "podWebhook", l.podWebhook.Sync)
	}

	syncNode := w.retrying(q.nodes, "node", func(ctx context.Context, name string) error {
		defer l.documents.Stages.Recheck()
		return l.nodes.Sync(ctx, name)
	})
	// A node that holds a slot is passed on. It stays in progress in the nodes' queue meanwhile, so no two workers ever have it.
	w.start(nodeWorkers, q.nodes, func(ctx context.Context, name string) {
		if node, known := l.cache.Node(name); known && node.State.Disruption != nil {
			q.slots.Add(name)
		} else {
			syncNode(ctx, name)
		}
	})
	w.start(slotWorkers, q.slots, func(ctx context.Context, name string) {
		defer q.slots.Done(name)
		syncNode(ctx, name)
	})
	w.start(probeWorkers, q.probes, func(ctx context.Context, name string) {
		defer q.probes.Done(name)
		l.nodes.Drains.Probe(ctx, name)
	})
}
