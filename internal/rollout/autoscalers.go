package rollout

import (
	"slices"
	"strings"

	"github.com/hwrules/hwrules/pkg/label"
)

// autoscalerKeys are the annotations that, when "true", keep Karpenter and cluster-autoscaler from deleting a node. A drained node
// looks unneeded to both. Deleting a failed one would free its slot, and so let a bad edit through the whole pool.
var autoscalerKeys = []string{"cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"}

// protectFromAutoscalers sets or removes those annotations, except for any that someone else has set or changed.
// Whose they are is kept apart from the state, as for a cordon.
func protectFromAutoscalers(annotations map[string]string, holdsSlot bool) {
	formerlyOwn := strings.Split(annotations[label.ProtectedAnnotation], ",")
	delete(annotations, label.ProtectedAnnotation)
	var own []string
	for _, key := range autoscalerKeys {
		if slices.Contains(formerlyOwn, key) && annotations[key] == "true" {
			delete(annotations, key)
		}
		if _, theirs := annotations[key]; holdsSlot && !theirs {
			annotations[key], own = "true", append(own, key)
		}
	}
	if len(own) > 0 {
		annotations[label.ProtectedAnnotation] = strings.Join(own, ",")
	}
}
