package objects

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/rollout"
)

// mergePatch applies only to the version of an object that it was made for.
type mergePatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Labels          map[string]*string `json:"labels,omitempty"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	// Spec is a Node's.
	Spec struct {
		Taints        *[]corev1.Taint `json:"taints,omitempty"`
		Unschedulable *bool           `json:"unschedulable,omitempty"`
	} `json:"spec,omitzero"`
}

// NodePatch is the merge patch that takes a node to next.
func NodePatch(node, next *corev1.Node) []byte {
	patch := metadataPatch(node.ObjectMeta, next.ObjectMeta)
	if !rollout.SameTaints(node, next) {
		patch.Spec.Taints = &next.Spec.Taints
	}
	if node.Spec.Unschedulable != next.Spec.Unschedulable {
		patch.Spec.Unschedulable = &next.Spec.Unschedulable
	}
	return patch.encode()
}

func metadataPatch(from, to metav1.ObjectMeta) (patch mergePatch) {
	patch.Metadata.ResourceVersion = to.ResourceVersion
	patch.Metadata.Labels, patch.Metadata.Annotations = changes(from.Labels, to.Labels), changes(from.Annotations, to.Annotations)
	return patch
}

func (p mergePatch) encode() []byte {
	data, _ := json.Marshal(p) // Plain data always encodes.
	return data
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
