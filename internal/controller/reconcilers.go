package controller

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/record"

	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/controller/classes"
	"github.com/hwrules/hwrules/internal/controller/daemonsets"
	"github.com/hwrules/hwrules/internal/controller/documents"
	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/lease"
	"github.com/hwrules/hwrules/internal/controller/nodecache"
	"github.com/hwrules/hwrules/internal/controller/nodesync"
	"github.com/hwrules/hwrules/internal/controller/ownpods"
	"github.com/hwrules/hwrules/internal/controller/recoverer"
	"github.com/hwrules/hwrules/internal/controller/stages"
	"github.com/hwrules/hwrules/internal/controller/webhook"
	"github.com/hwrules/hwrules/internal/rollout/stage"
)

// markSettle is ample for a tool to apply the other ConfigMaps of a commit.
const markSettle = 3 * time.Second

// leader holds the reconcilers of one term. They share only what newLeader gives them.
type leader struct {
	config  Config
	queues  queues
	watches watches
	cache   *nodecache.Cache

	nodes      *nodesync.Reconciler
	daemonSets *daemonsets.Reconciler
	documents  *documents.Reconciler
	classes    *classes.Reconciler
	podWebhook *webhook.Keeper
	recoverer  *recoverer.Recoverer
}

type queues struct {
	nodes, slots, probes, daemonSets, refusedPods, documents, classes, podWebhook, recovery, rejectedPods *queue
}

func newLeader(ctx context.Context, client kubernetes.Interface, config Config, guard *lease.Guard, recorder record.EventRecorder) *leader {
	l := &leader{config: config}
	q := &l.queues
	for _, field := range []**queue{&q.nodes, &q.slots, &q.probes, &q.daemonSets, &q.refusedPods, &q.documents, &q.classes, &q.podWebhook, &q.recovery, &q.rejectedPods} {
		*field = newQueue(ctx)
	}
	l.cache = nodecache.New(time.Now, q.nodes.Add, q.daemonSets.Add)
	l.watches = l.newWatches(client)

	namespace, core, allPods := config.Render.Namespace, client.CoreV1(), nodesync.ClusterPods{Client: client}
	events := kube.Events{Recorder: recorder, ConfigMaps: l.watches.configMaps}
	ownPods := ownpods.Writer{Client: core.Pods(namespace), Nodes: l.cache, Requeue: q.refusedPods.requeue}

	l.recoverer = recoverer.New(recoverer.Config{
		Client: client, Recorder: recorder, Set: l.cache.Set, Nodes: l.watches.nodes, FailedPods: l.watches.failedPods, Queue: q.recovery,
		Evict: func(ctx context.Context, pod *corev1.Pod) (refusal string, err error) {
			err = guard.Fenced(ctx, func(ctx context.Context) (err error) {
				refusal, err = nodesync.Evict(ctx, allPods, pod, nil)
				return err
			})
			return refusal, err
		},
	})
	l.classes = &classes.Reconciler{Client: client.ResourceV1().DeviceClasses(), Enabled: config.DRA, Nodes: l.cache, Lease: guard, Requeue: q.classes.requeue}
	l.podWebhook = &webhook.Keeper{Client: client, Revisions: l.cache.Revisions, ReplaceEarlyPods: l.recoverer.ReplaceEarlyPods, Requeue: q.podWebhook.requeue}
	l.daemonSets = &daemonsets.Reconciler{
		Client: client.AppsV1().DaemonSets(namespace), Watched: l.watches.daemonSets, Pods: l.watches.pods, OwnPods: ownPods,
		Nodes: l.cache, Lease: guard, Events: events, Queue: q.daemonSets, Prepare: l.prepareDaemonSet, Unneeded: q.documents.requeueNow,
	}
	l.nodes = &nodesync.Reconciler{
		Client: core.Nodes(), AllPods: allPods, Namespace: namespace, Nodes: l.cache, Watched: l.watches.pods, OwnPods: ownPods, DaemonSets: l.daemonSets,
		Drains: &nodesync.Drains{Pods: allPods, Nodes: l.cache, NodeQueue: q.nodes, Probes: q.probes, Pace: nodesync.NewProbePace()},
		Lease:  guard, Events: events, Queue: q.nodes, Now: time.Now, ErrorsChanged: q.documents.requeueNow,
	}
	l.documents = &documents.Reconciler{
		ConfigMaps: &documents.ConfigMaps{Client: core.ConfigMaps(namespace), Watched: l.watches.configMaps},
		ReadDir:    config.readRulesDir, DaemonSets: func() []*appsv1.DaemonSet { return kube.Typed[appsv1.DaemonSet](l.watches.daemonSets.List()) },
		Stages:   &stages.Tracker{Survey: func() stage.Survey { return l.cache.Survey(l.watches.pods.OnNode) }, Now: time.Now, Events: events, Requeue: q.documents.requeue},
		Problems: &documents.Problems{Events: events},
		Nodes:    l.cache, Render: config.Render, DeleteGrace: config.DeleteGrace, Settle: markSettle, Now: time.Now, Requeue: q.documents.requeue, Changed: l.podWebhook.Follow,
	}
	return l
}

func (l *leader) prepareDaemonSet(ctx context.Context, daemonSet *appsv1.DaemonSet) error {
	if err := l.classes.Prepare(ctx, daemonSet); err != nil || l.config.WebhookListen == "" {
		return err
	}
	return l.podWebhook.Prepare(ctx, daemonSet)
}

func (c Config) readRulesDir() ([]yamldoc.File, error) {
	if c.RulesDir == "" {
		return nil, nil
	}
	return yamldoc.ReadDir(c.RulesDir)
}
