package recovery

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// IsRejectedReplica reports whether the kubelet has refused a ReplicaSet's pod for want of a resource, as it does after each reboot.
// A ReplicaSet replaces such a pod at once, and never deletes it. StatefulSets and DaemonSets do, and a Job counts it.
func IsRejectedReplica(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	rejected := pod.Status.Reason == "UnexpectedAdmissionError" || (strings.HasPrefix(pod.Status.Reason, "OutOf") && strings.Contains(pod.Status.Reason, "/"))
	return rejected && pod.Status.Phase == corev1.PodFailed && owner != nil && owner.Kind == "ReplicaSet"
}

// Requested returns the first of the resources that a pod requests, or "".
func Requested(pod *corev1.Pod, resources []string) string {
	for _, resource := range resources {
		if slices.ContainsFunc(Containers(pod), func(c corev1.Container) bool { return Requests(c, resource) }) {
			return resource
		}
	}
	return ""
}
