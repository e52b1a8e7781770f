package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hwrules/hwrules/internal/rollout"
)

// deletePods deletes only the version that was planned for: a pod that has moved on is planned again.
func (l *leader) deletePods(ctx context.Context, pods []*corev1.Pod) error {
	var errs []error
	for _, pod := range pods {
		seen := &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion}
		err := l.client.CoreV1().Pods(l.namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{Preconditions: seen})
		if err == nil {
			slog.Info("deleted a pod", "node", pod.Spec.NodeName, "pod", pod.Name)
		}
		errs = append(errs, ignore(err, apierrors.IsNotFound, apierrors.IsConflict))
	}
	return errors.Join(errs...)
}

func (l *leader) createPods(ctx context.Context, node *corev1.Node, pods []*corev1.Pod) error {
	var errs []error
	for _, pod := range pods {
		_, err := l.client.CoreV1().Pods(l.namespace).Create(ctx, pod, metav1.CreateOptions{})
		if err == nil {
			slog.Info("created a pod", "node", node.Name, "pod", pod.Name)
		} else if refused(err) {
			l.recordEvent(node, rollout.Event{Warning: true, Reason: "PodRejected", Message: err.Error()})
		}
		errs = append(errs, ignore(err, apierrors.IsAlreadyExists))
	}
	return errors.Join(errs...)
}

// evictPods tries each eviction once. A refusal is not an error: it is recorded as what the drain waits for.
func (l *leader) evictPods(ctx context.Context, node string, pods []*corev1.Pod) error {
	var evictionErrors map[types.UID]string
	for _, pod := range pods {
		eviction := &policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
			DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
		}
		// The typed client would sleep through Retry-After, ten times over.
		err := l.client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
			SubResource("eviction").MaxRetries(0).Body(eviction).Do(ctx).Error()
		var status *apierrors.StatusError
		switch {
		case err == nil:
			slog.Info("evicted a pod", "node", node, "namespace", pod.Namespace, "pod", pod.Name)
		case apierrors.IsNotFound(err) || apierrors.IsConflict(err):
		case errors.As(err, &status):
			if evictionErrors == nil {
				evictionErrors = map[types.UID]string{}
			}
			evictionErrors[pod.UID] = describeEvictionError(pod, status)
		default:
			return fmt.Errorf("evicting %s/%s: %w", pod.Namespace, pod.Name, err)
		}
	}
	l.nodes.SetEvictionErrors(node, evictionErrors)
	return nil
}

// budgetName finds the PodDisruptionBudget in the API server's message, which is the only place that names it.
var budgetName = regexp.MustCompile(`disruption budget (\S+)`)

func describeEvictionError(pod *corev1.Pod, status *apierrors.StatusError) string {
	if cause, ok := apierrors.StatusCause(status, policyv1.DisruptionBudgetCause); ok {
		if name := budgetName.FindStringSubmatch(cause.Message); name != nil {
			return fmt.Sprintf("PodDisruptionBudget %s/%s allows no eviction of %s", pod.Namespace, name[1], pod.Name)
		}
	}
	return fmt.Sprintf("the eviction of %s/%s was refused: %.300s", pod.Namespace, pod.Name, status.Error())
}
