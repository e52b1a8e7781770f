package drain

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/rollout/podstatus"
)

// DaemonSetPodNeeding returns a pod that its DaemonSet will remove now that these labels are off the node, or nil.
// Such a pod cannot be evicted, yet may keep a module busy until it has gone.
func DaemonSetPodNeeding(pods []*corev1.Pod, removedLabels []string) *corev1.Pod {
	for _, pod := range pods {
		needsOne := slices.ContainsFunc(removedLabels, func(key string) bool { return mustHaveLabel(pod, key) })
		if needsOne && ownedByDaemonSet(pod) && !podstatus.Ended(pod) {
			return pod
		}
	}
	return nil
}

// mayNeedLabel reports whether the pod's nodeSelector, or any one term of its node affinity, requires the label.
func mayNeedLabel(pod *corev1.Pod, key string) bool {
	requiring, _ := countTerms(pod, key)
	return pod.Spec.NodeSelector[key] != "" || requiring > 0
}

// mustHaveLabel reports whether the pod's nodeSelector, or every term of its node affinity, requires the label.
func mustHaveLabel(pod *corev1.Pod, key string) bool {
	requiring, all := countTerms(pod, key)
	return pod.Spec.NodeSelector[key] != "" || (all > 0 && requiring == all)
}

// countTerms counts the terms of a pod's required node affinity, and those of them that require the label.
func countTerms(pod *corev1.Pod, key string) (requiring, all int) {
	affinity := pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return 0, 0
	}
	terms := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	for _, term := range terms {
		if slices.ContainsFunc(term.MatchExpressions, func(e corev1.NodeSelectorRequirement) bool {
			return e.Key == key && (e.Operator == corev1.NodeSelectorOpIn || e.Operator == corev1.NodeSelectorOpExists)
		}) {
			requiring++
		}
	}
	return requiring, len(terms)
}
