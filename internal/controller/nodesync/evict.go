package nodesync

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

	"github.com/hwrules/hwrules/internal/controller/kube"
)

// evict tries each eviction once. A refusal is not an error: it is recorded as what the drain waits for.
// Once a PodDisruptionBudget has refused one pod, the others that it refused last time are not asked for.
func (d *Drains) evict(ctx context.Context, node string, pods []*corev1.Pod, earlierErrors map[types.UID]string) error {
	evictionErrors := map[types.UID]string{}
	// Without the pod's name, a refusal reads the same for all pods of a budget.
	refusing := map[string]bool{}
	var blockers []blocker
	for _, pod := range pods {
		if earlier := earlierErrors[pod.UID]; refusing[strings.TrimSuffix(earlier, pod.Name)] {
			evictionErrors[pod.UID] = earlier
			continue
		}
		refusal, err := Evict(ctx, d.Pods, pod, nil)
		switch {
		case refusal != "":
			evictionErrors[pod.UID] = refusal
			if budget := strings.TrimSuffix(refusal, pod.Name); !refusing[budget] {
				refusing[budget], blockers = true, append(blockers, newBlocker(pod, refusal))
			}
		case err == nil:
			slog.Info("evicted a pod", "node", node, "namespace", pod.Namespace, "pod", pod.Name)
		case !kube.IsGone(err):
			return fmt.Errorf("evicting %s/%s: %w", pod.Namespace, pod.Name, err)
		}
	}
	d.Nodes.SetEvictionErrors(node, evictionErrors)
	if len(blockers) > 0 {
		d.add(node, blockers)
	}
	return nil
}

// Evict asks for a pod's eviction, and returns the API server's refusal if it refuses. A pod that has gone is an error.
func Evict(ctx context.Context, pods PodAPI, pod *corev1.Pod, dryRun []string) (refusal string, err error) {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID)), DryRun: dryRun},
	}
	err = pods.Evict(ctx, eviction)
	if status, answered := errors.AsType[*apierrors.StatusError](err); answered && !kube.IsGone(err) {
		return describeEvictionError(pod, status), nil
	}
	return "", err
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
