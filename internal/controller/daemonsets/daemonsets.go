// Package daemonsets creates, repairs and deletes the DaemonSet of each revision that a node needs.
package daemonsets

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"maps"
	"strconv"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/lease"
	"github.com/hwrules/hwrules/internal/controller/nodecache"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/controller/ownpods"
	"github.com/hwrules/hwrules/internal/desired/render"
)

// generationAnnotation holds the generation that the controller's last write gave a DaemonSet. The API server
// fills in defaults, so specs cannot be compared; but any edit by someone else raises the generation.
const generationAnnotation = "hwrules.io/generation"

// Reconciler is safe for concurrent use.
type Reconciler struct {
	Client  kube.Client[appsv1.DaemonSet]
	Watched kube.Store[appsv1.DaemonSet]
	Pods    ownpods.Store
	OwnPods ownpods.Writer
	Nodes   *nodecache.Cache
	Lease   *lease.Guard
	Events  kube.Events
	Queue   kube.Queue
	// Prepare sets up whatever else a DaemonSet's pods rely on. A kube.SetupError holds the rule's nodes.
	Prepare func(context.Context, *appsv1.DaemonSet) error
	// Unneeded is called when no node needs a DaemonSet any more.
	Unneeded func()

	// locks serialise the work on each DaemonSet, so that none is deleted while a node is being labelled for it.
	// They are many more than the workers, so that two DaemonSets seldom share one.
	locks [256]sync.Mutex
	// upToDate holds, by name, the *appsv1.DaemonSet rendering that each was last known to match.
	upToDate sync.Map
}

func (r *Reconciler) lock(name string) (unlock func()) {
	lock := &r.locks[uint8(crc32.ChecksumIEEE([]byte(name)))]
	lock.Lock()
	return lock.Unlock
}

// Observe takes a DaemonSet from the watch.
func (r *Reconciler) Observe(daemonSet *appsv1.DaemonSet) {
	// The cache forgets a revision that no node needs. One of this leader's must not come back as an earlier leader's.
	_, isOwn := r.upToDate.Load(daemonSet.Name)
	if rev, err := objects.Revision(daemonSet); err == nil && !isOwn {
		r.Nodes.AddRevision(rev)
	}
	r.Queue.Add(daemonSet.Name)
}

// DryRun asks the API server whether it would accept a DaemonSet that does not exist yet.
func (r *Reconciler) DryRun(ctx context.Context, name string) error {
	want, _ := r.Nodes.DesiredDaemonSet(name)
	if want == nil || r.Watched.Named(name) != nil {
		return nil
	}
	// Otherwise a chart without DRA would show only as a pod whose service account is missing.
	err := r.Prepare(ctx, want)
	if err == nil {
		_, err = r.Client.Create(ctx, want, metav1.CreateOptions{DryRun: kube.DryRun})
	}
	return r.writeError(want, kube.Ignore(err, apierrors.IsAlreadyExists))
}

// Ensure creates or repairs the DaemonSets that a node is about to rely on. It makes no request for one that is up to date.
func (r *Reconciler) Ensure(ctx context.Context, names []string) error {
	for _, name := range names {
		unlock := r.lock(name)
		var err error
		want, _ := r.Nodes.DesiredDaemonSet(name)
		if known, _ := r.upToDate.Load(name); want != nil && known != want {
			err = r.ensure(ctx, want)
		}
		unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

// Sync creates, repairs or deletes one DaemonSet. It also finds out why one lacks pods.
func (r *Reconciler) Sync(ctx context.Context, name string) error {
	if err := r.ensureOrDelete(ctx, name); err != nil {
		return err
	}
	found := r.Watched.Named(name)
	if found == nil || found.Status.CurrentNumberScheduled >= found.Status.DesiredNumberScheduled {
		return nil
	}
	r.Queue.AddAfter(name, nodecache.AcceptanceLifetime)
	_, err := r.OwnPods.DryRun(ctx, r.Nodes.DryRunsOf(name)...)
	return err
}

func (r *Reconciler) ensureOrDelete(ctx context.Context, name string) error {
	unlock := r.lock(name)
	defer unlock()
	want, needed := r.Nodes.DesiredDaemonSet(name)
	if want != nil {
		return r.ensure(ctx, want)
	}
	if needed {
		if left := r.Nodes.SparedFor(name); left > 0 {
			r.Queue.AddAfter(name, left)
		}
		return nil
	}

	// A deleted rule with a driver daemon stays in force while a node runs it, so the documents must be loaded again.
	defer r.Unneeded()
	// Kubernetes takes a pod that is still terminating for one of any new DaemonSet of the same name, and does not look again
	// when it has gone. So a device that came back at once would get no pod.
	if r.Pods.AnyOf(name) {
		return nil
	}
	_, written := r.upToDate.LoadAndDelete(name)
	found := r.Watched.Named(name)
	if !written && (found == nil || found.DeletionTimestamp != nil || found.Labels[render.RevisionLabel] == "") {
		return nil
	}
	return r.Lease.Fenced(ctx, func(ctx context.Context) error {
		err := r.Client.Delete(ctx, name, metav1.DeleteOptions{})
		if err == nil {
			slog.Info("deleted a DaemonSet that no node needs", "daemonSet", name)
		}
		return kube.Ignore(err, apierrors.IsNotFound)
	})
}

func (r *Reconciler) ensure(ctx context.Context, want *appsv1.DaemonSet) error {
	if found := r.Watched.Named(want.Name); found == nil || !matches(found, want) {
		r.upToDate.Delete(want.Name)
		if err := r.write(ctx, want); err != nil {
			return r.writeError(want, err)
		}
	}
	r.upToDate.Store(want.Name, want)
	return nil
}

// writeError adds context to the error of a write. If that is a refusal, it also reports it, which holds the rule's nodes.
func (r *Reconciler) writeError(want *appsv1.DaemonSet, err error) error {
	switch _, notSetUp := errors.AsType[kube.SetupError](err); {
	case err == nil:
		return nil
	case notSetUp:
		r.reportRejection(want, err.Error())
	case kube.Refused(err):
		r.reportRejection(want, fmt.Sprintf("the API server refuses its DaemonSet: %.700s", err.Error()))
		// The cause is not wrapped, or the caller would take it for a refused write to the node.
		return fmt.Errorf("the API server refuses DaemonSet %s: %s", want.Name, err.Error())
	}
	return fmt.Errorf("writing DaemonSet %s: %w", want.Name, err)
}

// write reads from the API server, because the informer may not have seen the last write yet.
func (r *Reconciler) write(ctx context.Context, want *appsv1.DaemonSet) error {
	if err := r.Prepare(ctx, want); err != nil {
		return err
	}
	found, err := r.Client.Get(ctx, want.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		fresh := want.DeepCopy()
		fresh.Annotations[generationAnnotation] = "1"
		_, err = r.Client.Create(ctx, fresh, metav1.CreateOptions{})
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
	found.Labels, found.Annotations = kube.Overlay(found.Labels, want.Labels), kube.Overlay(found.Annotations, want.Annotations)
	found.Annotations[generationAnnotation] = strconv.FormatInt(found.Generation+1, 10)
	found, err = r.Client.Update(ctx, found, metav1.UpdateOptions{})
	if err != nil || matches(found, want) {
		return err
	}
	// The spec was right all along, so the generation has not moved.
	found.Annotations[generationAnnotation] = strconv.FormatInt(found.Generation, 10)
	_, err = r.Client.Update(ctx, found, metav1.UpdateOptions{})
	return err
}

func matches(found, want *appsv1.DaemonSet) bool {
	return found.Annotations[generationAnnotation] == strconv.FormatInt(found.Generation, 10) &&
		found.Spec.Template.Annotations[render.TemplateAnnotation] == want.Spec.Template.Annotations[render.TemplateAnnotation] &&
		maps.Equal(found.Labels, kube.Overlay(found.Labels, want.Labels)) &&
		maps.Equal(found.Annotations, kube.Overlay(found.Annotations, want.Annotations))
}

// reportRejection holds the nodes that want a DaemonSet which the API server refuses, and warns on the rule's file.
func (r *Reconciler) reportRejection(daemonSet *appsv1.DaemonSet, message string) {
	rule := daemonSet.Labels[render.RuleLabel]
	isNew := r.Nodes.RejectDaemonSet(daemonSet.Name, message)
	if isNew {
		file := r.Nodes.FileOf(rule)
		r.Events.OnFile(file, "Rejected", fmt.Sprintf("%s: rule %s: %s", file, rule, message))
	}
}
