package sim

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/rollout"
)

const (
	karpenterKey  = "karpenter.sh/do-not-disrupt"
	autoscalerKey = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

// checkProtection looks at each write of the controller to a node.
func (w *world) checkProtection(n *node) {
	for _, key := range []string{karpenterKey, autoscalerKey} {
		want := rollout.Tainted(n.object) || (key == karpenterKey && n.protectedByAdmin)
		if got := n.object.Annotations[key] == "true"; got != want {
			w.violate(n, "whether it has %s is %t", key, got)
		}
	}
}

// protectFromKarpenter is the admin's. On a node that already has the annotation it changes nothing, so hwrules cannot know of it.
func (w *world) protectFromKarpenter(n *node) {
	if n.object.Annotations[karpenterKey] == "" {
		n.protectedByAdmin = true
		w.setAnnotation(n, karpenterKey, "true")
	}
}

// checkVictim looks at a pod that is evicted.
func (w *world) checkVictim(n *node, p *pod) {
	change := n.state().Disruption
	if change == nil || n.tampered {
		return
	}
	cameOntoTaint := !p.object.CreationTimestamp.Time.Before(change.Began)
	if metav1.GetControllerOf(p.object) == nil && !cameOntoTaint && !w.forces {
		w.violate(n, "a pod without a controller was evicted")
	}
}
