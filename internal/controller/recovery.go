package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/hwrules/hwrules/internal/controller/recoverer"
	"github.com/hwrules/hwrules/internal/rollout/recovery"
)

func (l *leader) newRecoverer() *recoverer.Recoverer {
	return recoverer.New(recoverer.Config{Client: l.client, Recorder: l.recorder, Set: l.nodes.Set, Evict: l.evictFenced, Queue: l.recoveryQueue})
}

func (l *leader) evictFenced(ctx context.Context, pod *corev1.Pod) (refusal string, err error) {
	err = l.fenced(ctx, func(ctx context.Context) (err error) {
		refusal, err = l.evictPod(ctx, pod, nil)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("evicting %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return refusal, nil
}

func (l *leader) recoverNode(ctx context.Context, name string) error {
	return ignore(l.recoverer.SyncNode(ctx, name), isGone)
}

func (l *leader) podFailed(pod *corev1.Pod) {
	if recovery.IsRejectedReplica(pod) {
		l.rejectedPodQueue.Add(cache.MetaObjectToName(pod).String())
	}
}

func (l *leader) removeRejectedPod(ctx context.Context, key string) error {
	pod, found, _ := l.caches.failedPods.GetByKey(key) // An in-memory store does not fail.
	if !found {
		return nil
	}
	return ignore(l.recoverer.RemoveRejected(ctx, pod.(*corev1.Pod)), isGone)
}
