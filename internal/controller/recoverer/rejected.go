package recoverer

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/rollout/recovery"
)

// FailedPods is the field selector of the only pods outside its namespace that the controller watches.
const FailedPods = "status.phase=" + string(corev1.PodFailed)

// TrimFailedPod keeps only the name of a pod that has failed in any other way than by being rejected.
func TrimFailedPod(pod *corev1.Pod) *corev1.Pod {
	if recovery.IsRejectedReplica(pod) {
		pod.ManagedFields = nil
		return pod
	}
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, ResourceVersion: pod.ResourceVersion}}
}

// RemoveRejected removes a failed pod if it was rejected while it asked for one of hwrules' resources.
// Evicting a pod that has ended deletes it, whatever its PodDisruptionBudget, so this needs no right to delete pods.
func (r *Recoverer) RemoveRejected(ctx context.Context, key string) error {
	object, found, _ := r.FailedPods.GetByKey(key) // An in-memory store does not fail.
	if !found {
		return nil
	}
	pod := object.(*corev1.Pod)
	resource := recovery.Requested(pod, r.Set().Resources())
	if resource == "" || pod.DeletionTimestamp != nil || !recovery.IsRejectedReplica(pod) {
		return nil
	}
	refusal, err := r.Evict(ctx, pod)
	if err == nil && refusal == "" {
		r.record(pod, corev1.EventTypeNormal, eventRemoved, "removed, because the kubelet rejected it while "+resource+" was not on offer, and its ReplicaSet has replaced it")
	}
	return evictionError(pod, err)
}
