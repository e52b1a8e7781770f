package rollout

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Patch is the merge patch that takes a node to next. It applies only to the version of the node that was planned.
func Patch(node, next *corev1.Node) ([]byte, error) {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Labels          map[string]*string `json:"labels,omitempty"`
			Annotations     map[string]*string `json:"annotations,omitempty"`
		} `json:"metadata"`
		Spec struct {
			Taints        *[]corev1.Taint `json:"taints,omitempty"`
			Unschedulable *bool           `json:"unschedulable,omitempty"`
		} `json:"spec,omitzero"`
	}
	patch.Metadata.ResourceVersion = next.ResourceVersion
	patch.Metadata.Labels = changes(node.Labels, next.Labels)
	patch.Metadata.Annotations = changes(node.Annotations, next.Annotations)
	if !sameTaints(node.Spec.Taints, next.Spec.Taints) {
		patch.Spec.Taints = &next.Spec.Taints
	}
	if node.Spec.Unschedulable != next.Spec.Unschedulable {
		patch.Spec.Unschedulable = &next.Spec.Unschedulable
	}
	return json.Marshal(patch)
}

// Differs reports whether a node needs a patch to become next.
func Differs(node, next *corev1.Node) bool {
	return !maps.Equal(node.Labels, next.Labels) || !maps.Equal(node.Annotations, next.Annotations) ||
		!sameTaints(node.Spec.Taints, next.Spec.Taints) || node.Spec.Unschedulable != next.Spec.Unschedulable
}

func sameTaints(a, b []corev1.Taint) bool {
	return slices.EqualFunc(a, b, func(x, y corev1.Taint) bool { return x.MatchTaint(&y) })
}

// changes maps a removed key to null.
func changes(from, to map[string]string) map[string]*string {
	changed := map[string]*string{}
	for key := range from {
		if _, kept := to[key]; !kept {
			changed[key] = nil
		}
	}
	for key, value := range to {
		if old, had := from[key]; !had || old != value {
			changed[key] = &value
		}
	}
	return changed
}
