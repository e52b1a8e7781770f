package drain

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/rollout/podstatus"
)

// HolderThatLeaves returns a pod that has one of the resources, and is terminating or will be once these labels are off. It may return nil.
func (s Scope) HolderThatLeaves(pods []*corev1.Pod, lostLabels []string) *corev1.Pod {
	return first(pods, func(pod *corev1.Pod) bool {
		return s.holdsDevice(pod) && (pod.DeletionTimestamp != nil || leavesWith(pod, lostLabels))
	})
}

// HolderThatStays returns a pod that has one of the resources, and that taking these labels off would not remove. It may return nil.
func (s Scope) HolderThatStays(pods []*corev1.Pod, lostLabels []string) *corev1.Pod {
	return first(pods, func(pod *corev1.Pod) bool { return s.holdsDevice(pod) && !leavesWith(pod, lostLabels) })
}

// RunningHolder returns a pod that has one of the resources and is not terminating, or nil.
func (s Scope) RunningHolder(pods []*corev1.Pod) *corev1.Pod {
	return first(pods, func(pod *corev1.Pod) bool { return s.holdsDevice(pod) && pod.DeletionTimestamp == nil })
}

func (s Scope) holdsDevice(pod *corev1.Pod) bool {
	return !podstatus.Ended(pod) && (s.requestsResource(pod) || s.hasClaim(pod))
}

func leavesWith(pod *corev1.Pod, lostLabels []string) bool {
	return DaemonSetPodNeeding([]*corev1.Pod{pod}, lostLabels) != nil
}

func first(pods []*corev1.Pod, test func(*corev1.Pod) bool) *corev1.Pod {
	if i := slices.IndexFunc(pods, test); i >= 0 {
		return pods[i]
	}
	return nil
}
