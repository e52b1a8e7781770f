package nodecache

import (
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/rollout"
)

// Trim returns only what the planner reads of a node.
func Trim(node *corev1.Node) *corev1.Node {
	info := &node.Status.NodeInfo
	trimmed := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: node.Name, UID: node.UID, ResourceVersion: node.ResourceVersion,
			Labels: intern(node.Labels), Annotations: intern(node.Annotations),
		},
		Spec: corev1.NodeSpec{Taints: node.Spec.Taints, Unschedulable: node.Spec.Unschedulable},
		Status: corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{
			BootID: info.BootID, KernelVersion: info.KernelVersion, Architecture: info.Architecture, OSImage: info.OSImage,
			KubeletVersion: info.KubeletVersion, ContainerRuntimeVersion: info.ContainerRuntimeVersion,
		}},
	}
	// A node without conditions counts as up.
	if !rollout.Up(node) {
		trimmed.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse}}
	}
	for _, kind := range evaluate.Conditions(node) {
		trimmed.Status.Conditions = append(trimmed.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeConditionType(kind), Status: corev1.ConditionTrue})
	}
	return trimmed
}

// intern copies a map so that equal strings share their memory. NFD gives similar nodes the same hundred labels.
func intern(m map[string]string) map[string]string {
	interned := make(map[string]string, len(m))
	for key, value := range m {
		interned[unique.Make(key).Value()] = unique.Make(value).Value()
	}
	return interned
}

// samePlanInput reports whether two trimmed versions of a node look the same to the planner, as they do after a heartbeat.
func samePlanInput(a, b *corev1.Node) bool {
	first, second := *a, *b
	first.ResourceVersion, second.ResourceVersion = "", ""
	// This covers every field of every taint. It must, because a patch replaces the whole list.
	return equality.Semantic.DeepEqual(&first, &second)
}
