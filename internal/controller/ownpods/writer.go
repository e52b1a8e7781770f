package ownpods

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/nodecache"
	"github.com/hwrules/hwrules/internal/desired/render"
)

// ErrRefused has the refused pods tried again, with back-off.
var ErrRefused = errors.New("the API server refuses some pods")

// Writer creates and deletes pods. It records each refusal in the cache, so that it reaches the status of the nodes.
type Writer struct {
	Client kube.Client[corev1.Pod]
	Nodes  *nodecache.Cache
	// Requeue leads to RetryRefused.
	Requeue kube.Requeue
}

// Delete deletes only the version that was planned for: a pod that has moved on is planned again.
func (w Writer) Delete(ctx context.Context, pods []*corev1.Pod) error {
	var errs []error
	for _, pod := range pods {
		seen := &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion}
		err := w.Client.Delete(ctx, pod.Name, metav1.DeleteOptions{Preconditions: seen})
		if err == nil {
			slog.Info("deleted a pod", "node", pod.Spec.NodeName, "pod", pod.Name)
		}
		errs = append(errs, kube.Ignore(err, kube.IsGone))
	}
	return errors.Join(errs...)
}

// Create makes one-shot pods. A refusal is no error.
func (w Writer) Create(ctx context.Context, pods []nodecache.Pod) error {
	var errs []error
	for _, pod := range pods {
		accepted, err := w.create(ctx, pod, nil)
		if accepted {
			slog.Info("created a pod", "node", pod.Spec.NodeName, "pod", pod.Name)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// DryRun asks the API server whether it would accept the pods. It stops at the first that is refused.
func (w Writer) DryRun(ctx context.Context, pods ...nodecache.Pod) (accepted bool, _ error) {
	for _, pod := range pods {
		if accepted, err := w.create(ctx, pod, kube.DryRun); !accepted {
			return false, err
		}
	}
	return true, nil
}

// RetryRefused makes a bounded number of dry runs, however many nodes wait.
func (w Writer) RetryRefused(ctx context.Context) error {
	for _, pod := range w.Nodes.RefusedPods() {
		if _, err := w.DryRun(ctx, pod); err != nil {
			return err
		}
	}
	if len(w.Nodes.RefusedPods()) > 0 {
		return ErrRefused
	}
	return nil
}

func (w Writer) create(ctx context.Context, pod nodecache.Pod, dryRun []string) (accepted bool, _ error) {
	var refusal string
	switch created, err := w.Client.Create(ctx, pod.Pod, metav1.CreateOptions{DryRun: dryRun}); {
	case err == nil:
		refusal = lostMark(pod.Pod, created)
	case apierrors.IsAlreadyExists(err):
		// Admission comes first, so the pod has passed it.
	case kube.Refused(err):
		refusal = fmt.Sprintf("the API server refuses its pod: %.700s", err.Error())
	default:
		return false, fmt.Errorf("creating pod %s: %w", pod.Name, err)
	}
	if changed := w.Nodes.SetPodError(pod, refusal); changed && refusal != "" {
		slog.Warn(refusal, "rule", pod.Kind.Rule)
		w.Requeue(time.Second)
	}
	return refusal == "", nil
}

// lostMark says which of the keys that tell the controller what a pod is for was changed by admission, or gives "".
// Such a pod would be deleted as a stray and made again, without end.
func lostMark(sent, created *corev1.Pod) string {
	const format = "an admission policy changes the %s %s of its pod, which hwrules needs; exempt the namespace from it"
	for _, key := range []string{render.RuleLabel, render.RevisionLabel, render.TaskLabel} {
		if created.Labels[key] != sent.Labels[key] {
			return fmt.Sprintf(format, "label", key)
		}
	}
	if key := render.AttemptAnnotation; created.Annotations[key] != sent.Annotations[key] {
		return fmt.Sprintf(format, "annotation", key)
	}
	return ""
}
