package drain

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// MayHold reports whether a pod is one of those that are named, as namespace/name, or has one of the resources.
func (s Scope) MayHold(pod *corev1.Pod, named []string) bool {
	return s.holdsDevice(pod) || (!podstatus.Ended(pod) && slices.Contains(named, pod.Namespace+"/"+pod.Name))
}

// WhyNotFreed says why evicting a pod would not do to free its device, and what would. It may give "".
// taintedAt is zero if the node has no taint yet.
func WhyNotFreed(pod *corev1.Pod, taintedAt time.Time, force bool) string {
	_, isStatic := pod.Annotations[corev1.MirrorPodAnnotationKey]
	switch {
	case pod.DeletionTimestamp != nil:
	case isStatic:
		return "has the device and is a static pod; remove it"
	case metav1.GetControllerOfNoCopy(pod) == nil && !force:
		return "has the device, and no controller to bring it back; delete it or set rollout.force"
	case !taintedAt.IsZero() && ToleratesTaint(pod) && pod.CreationTimestamp.After(taintedAt):
		return "tolerates the taint, and has come back to the device; stop it"
	}
	return ""
}
