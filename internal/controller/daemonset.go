package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strconv"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/keymutex"

	"github.com/hwrules/hwrules/internal/controller/nodecache"
	"github.com/hwrules/hwrules/internal/desired/render"
)

// generationAnnotation holds the generation that the controller's last write gave a DaemonSet. The API server
// fills in defaults, so specs cannot be compared; but any edit by someone else raises the generation.
const generationAnnotation = "hwrules.io/generation"

// daemonSetLocks is many more than the workers, so that two DaemonSets seldom share a lock.
const daemonSetLocks = 256

// daemonSets serialises the work on each DaemonSet, so that none is deleted while a node is being labelled for it.
type daemonSets struct {
	locks keymutex.KeyMutex
	// upToDate holds, by name, the *appsv1.DaemonSet rendering that each was last known to match.
	upToDate sync.Map
}

func (d *daemonSets) lock(name string) (unlock func()) {
	d.locks.LockKey(name)
	return func() { _ = d.locks.UnlockKey(name) } // It never fails.
}

// ensureDaemonSets creates or repairs the DaemonSets that a node is about to rely on. It makes no request for one that is up to date.
func (l *leader) ensureDaemonSets(ctx context.Context, names []string) error {
	for _, name := range names {
		unlock := l.daemonSets.lock(name)
		var err error
		want, _ := l.nodes.DesiredDaemonSet(name)
		if known, _ := l.daemonSets.upToDate.Load(name); want != nil && known != want {
			err = l.ensureDaemonSet(ctx, want)
		}
		unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

// syncDaemonSet creates, repairs or deletes one DaemonSet. It also finds out why one lacks pods.
func (l *leader) syncDaemonSet(ctx context.Context, name string) error {
	if err := l.ensureOrDeleteDaemonSet(ctx, name); err != nil {
		return err
	}
	found := cached[appsv1.DaemonSet](l.caches.daemonSets, l.namespace, name)
	if found == nil || found.Status.CurrentNumberScheduled >= found.Status.DesiredNumberScheduled {
		return nil
	}
	l.daemonSetQueue.AddAfter(name, nodecache.AcceptanceLifetime)
	_, err := l.dryRun(ctx, l.nodes.DryRunsOf(name))
	return err
}

func (l *leader) ensureOrDeleteDaemonSet(ctx context.Context, name string) error {
	unlock := l.daemonSets.lock(name)
	defer unlock()
	want, needed := l.nodes.DesiredDaemonSet(name)
	if want != nil {
		return l.ensureDaemonSet(ctx, want)
	}
	if needed {
		if left := l.nodes.SparedFor(name); left > 0 {
			l.daemonSetQueue.AddAfter(name, left)
		}
		return nil
	}

	// A deleted rule with a driver daemon stays in force while a node runs it, so the documents must be loaded again.
	defer l.documentQueue.Add(documentsKey)
	// Kubernetes takes a pod that is still terminating for one of any new DaemonSet of the same name, and does not look again
	// when it has gone. So a device that came back at once would get no pod.
	if l.caches.hasPods(name) {
		return nil
	}
	_, written := l.daemonSets.upToDate.LoadAndDelete(name)
	found := cached[appsv1.DaemonSet](l.caches.daemonSets, l.namespace, name)
	if !written && (found == nil || found.DeletionTimestamp != nil || found.Labels[render.RevisionLabel] == "") {
		return nil
	}
	return l.fenced(ctx, func(ctx context.Context) error {
		err := l.client.AppsV1().DaemonSets(l.namespace).Delete(ctx, name, metav1.DeleteOptions{})
		if err == nil {
			slog.Info("deleted a DaemonSet that no node needs", "daemonSet", name)
		}
		return ignore(err, apierrors.IsNotFound)
	})
}

func (l *leader) ensureDaemonSet(ctx context.Context, want *appsv1.DaemonSet) error {
	if found := cached[appsv1.DaemonSet](l.caches.daemonSets, l.namespace, want.Name); found == nil || !matches(found, want) {
		l.daemonSets.upToDate.Delete(want.Name)
		if err := l.writeDaemonSet(ctx, want); err != nil {
			return l.daemonSetWriteError(want, err)
		}
	}
	l.daemonSets.upToDate.Store(want.Name, want)
	return nil
}

// daemonSetWriteError adds context to the error of a write. If that is a refusal, it also reports it, which holds the rule's nodes.
func (l *leader) daemonSetWriteError(want *appsv1.DaemonSet, err error) error {
	switch _, notSetUp := errors.AsType[setupError](err); {
	case err == nil:
		return nil
	case notSetUp:
		l.reportRejection(want, err.Error())
	case refused(err):
		l.reportRejection(want, fmt.Sprintf("the API server refuses its DaemonSet: %.700s", err.Error()))
		// The cause is not wrapped, or the caller would take it for a refused write to the node.
		return fmt.Errorf("the API server refuses DaemonSet %s: %s", want.Name, err.Error())
	}
	return fmt.Errorf("writing DaemonSet %s: %w", want.Name, err)
}

// writeDaemonSet reads from the API server, because the informer may not have seen the last write yet.
func (l *leader) writeDaemonSet(ctx context.Context, want *appsv1.DaemonSet) error {
	if err := l.ensureClassOf(ctx, want); err != nil {
		return err
	}
	if err := l.ensureWebhookFor(ctx, want); err != nil {
		return err
	}
	client := l.client.AppsV1().DaemonSets(l.namespace)
	found, err := client.Get(ctx, want.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		fresh := want.DeepCopy()
		fresh.Annotations[generationAnnotation] = "1"
		_, err = client.Create(ctx, fresh, metav1.CreateOptions{})
		if err == nil {
			slog.Info("created a DaemonSet", "daemonSet", want.Name)
		}
		return err
	}
	if err != nil || matches(found, want) {
		return err
	}

	slog.Info("updating a DaemonSet", "daemonSet", want.Name)
	found.Spec = *want.Spec.DeepCopy()
	found.Labels, found.Annotations = overlay(found.Labels, want.Labels), overlay(found.Annotations, want.Annotations)
	found.Annotations[generationAnnotation] = strconv.FormatInt(found.Generation+1, 10)
	found, err = client.Update(ctx, found, metav1.UpdateOptions{})
	if err != nil || matches(found, want) {
		return err
	}
	// The spec was right all along, so the generation has not moved.
	found.Annotations[generationAnnotation] = strconv.FormatInt(found.Generation, 10)
	_, err = client.Update(ctx, found, metav1.UpdateOptions{})
	return err
}

func matches(found, want *appsv1.DaemonSet) bool {
	return found.Annotations[generationAnnotation] == strconv.FormatInt(found.Generation, 10) &&
		found.Spec.Template.Annotations[render.TemplateAnnotation] == want.Spec.Template.Annotations[render.TemplateAnnotation] &&
		maps.Equal(found.Labels, overlay(found.Labels, want.Labels)) &&
		maps.Equal(found.Annotations, overlay(found.Annotations, want.Annotations))
}

// overlay returns base with the entries of top added, so that other tools' keys stay.
func overlay(base, top map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, base)
	maps.Copy(merged, top)
	return merged
}

// reportRejection holds the nodes that want a DaemonSet which the API server refuses, and warns on the rule's file.
func (l *leader) reportRejection(daemonSet *appsv1.DaemonSet, message string) {
	rule := daemonSet.Labels[render.RuleLabel]
	isNew := l.nodes.RejectDaemonSet(daemonSet.Name, message)
	if isNew {
		file := l.nodes.FileOf(rule)
		l.recordFileEvent(file, "Rejected", fmt.Sprintf("%s: rule %s: %s", file, rule, message))
	}
}
