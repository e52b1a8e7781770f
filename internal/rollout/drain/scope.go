// Package drain says which of a node's pods a drain evicts, and which it waits for.
package drain

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/pkg/label"
)

// Taint keeps new pods off a node for as long as it holds a slot.
var Taint = corev1.Taint{Key: label.DrainingTaint, Effect: corev1.TaintEffectNoSchedule}

// Scope describes the pods that a disruption disturbs.
type Scope struct {
	All bool
	// Resources covers the pods that request one of them. A * stands for any text.
	Resources []string
	// ReadyLabels covers the pods that select on one of them.
	ReadyLabels []string
}

// Pods returns those of the pods that must be gone before the drain is over, including any that are terminating.
func (s Scope) Pods(pods []*corev1.Pod) []*corev1.Pod {
	var covered []*corev1.Pod
	for _, pod := range pods {
		if evictable(pod) && (s.All || s.requestsResource(pod) || s.selectsOnReadyLabel(pod)) {
			covered = append(covered, pod)
		}
	}
	return covered
}

// evictable leaves out pods that would come straight back, or that eviction cannot remove.
func evictable(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	tolerates := slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return t.ToleratesTaint(klog.Background(), &Taint, false)
	})
	return !mirror && !tolerates && !podstatus.Ended(pod) && !ownedByDaemonSet(pod)
}

func ownedByDaemonSet(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

func (s Scope) requestsResource(pod *corev1.Pod) bool {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, list := range []corev1.ResourceList{container.Resources.Limits, container.Resources.Requests} {
			for name, amount := range list {
				if !amount.IsZero() && slices.ContainsFunc(s.Resources, func(pattern string) bool { return fits(pattern, string(name)) }) {
					return true
				}
			}
		}
	}
	return false
}

// fits matches a name against a pattern in which * stands for any text, / included.
func fits(pattern, name string) bool {
	matches, _ := path.Match(strings.ReplaceAll(pattern, "/", " "), strings.ReplaceAll(name, "/", " "))
	return matches
}

func (s Scope) selectsOnReadyLabel(pod *corev1.Pod) bool {
	return slices.ContainsFunc(s.ReadyLabels, func(key string) bool { return mayNeedLabel(pod, key) })
}
