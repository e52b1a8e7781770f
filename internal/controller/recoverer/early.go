package recoverer

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/rollout/recovery"
)

// ReplaceEarlyPods evicts the unscheduled replicas that the webhook has missed, as when one apply brings both a Deployment and its rule.
// They would otherwise start with MKNOD as soon as the rule offers its device.
func (r *Recoverer) ReplaceEarlyPods(ctx context.Context, wasMissed func(*corev1.Pod) bool) error {
	unscheduled, err := r.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName="})
	if err != nil {
		return fmt.Errorf("listing unscheduled pods: %w", err)
	}
	var errs []error
	for i := range unscheduled.Items {
		pod := &unscheduled.Items[i]
		if !recovery.IsPendingReplica(pod) || !wasMissed(pod) {
			continue
		}
		refusal, err := r.Evict(ctx, pod)
		if errs = append(errs, evictionError(pod, err)); err == nil && refusal == "" {
			r.record(pod, corev1.EventTypeNormal, eventEvicted, "evicted before it started, because it is older than the rule that follows its device, and still has MKNOD")
		}
	}
	return errors.Join(errs...)
}
