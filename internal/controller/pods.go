package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hwrules/hwrules/internal/controller/nodecache"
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

func (l *leader) createPods(ctx context.Context, node string, pods []nodecache.Pod) error {
	var errs []error
	for _, pod := range pods {
		refusal, err := l.createPod(ctx, pod, metav1.CreateOptions{})
		if err == nil && refusal == "" {
			slog.Info("created a pod", "node", node, "pod", pod.Name)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// evictPods tries each eviction once. A refusal is not an error: it is recorded as what the drain waits for.
// Once a PodDisruptionBudget has refused one pod, the others that it refused last time are not asked for.
func (l *leader) evictPods(ctx context.Context, node string, pods []*corev1.Pod, earlierErrors map[types.UID]string) error {
	evictionErrors := map[types.UID]string{}
	// Without the pod's name, a refusal reads the same for all pods of a budget.
	refusing := map[string]bool{}
	var blockers []blocker
	for _, pod := range pods {
		if earlier := earlierErrors[pod.UID]; refusing[strings.TrimSuffix(earlier, pod.Name)] {
			evictionErrors[pod.UID] = earlier
			continue
		}
		refusal, err := l.evictPod(ctx, pod, nil)
		switch {
		case refusal != "":
			evictionErrors[pod.UID] = refusal
			if budget := strings.TrimSuffix(refusal, pod.Name); !refusing[budget] {
				refusing[budget], blockers = true, append(blockers, newBlocker(pod, refusal))
			}
		case err == nil:
			slog.Info("evicted a pod", "node", node, "namespace", pod.Namespace, "pod", pod.Name)
		case !isGone(err):
			return fmt.Errorf("evicting %s/%s: %w", pod.Namespace, pod.Name, err)
		}
	}
	l.nodes.SetEvictionErrors(node, evictionErrors)
	if len(blockers) > 0 {
		l.blockedDrains.add(node, blockers)
	}
	return nil
}

func (l *leader) evictPod(ctx context.Context, pod *corev1.Pod, dryRun []string) (refusal string, err error) {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID)), DryRun: dryRun},
	}
	// The typed client would sleep through Retry-After, ten times over.
	err = l.client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
		SubResource("eviction").MaxRetries(0).Body(eviction).Do(ctx).Error()
	if status, answered := errors.AsType[*apierrors.StatusError](err); answered && !isGone(err) {
		return describeEvictionError(pod, status), nil
	}
	return "", err
}

// isGone reports whether the pod to evict no longer exists. A conflict means that another pod has taken its name.
func isGone(err error) bool { return apierrors.IsNotFound(err) || apierrors.IsConflict(err) }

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
