package rollout

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// A node may register with a start-up taint, which keeps users' pods off until its drivers are ready. hwrules only ever removes it.

// startupTaintOf returns the key if the node has a taint with it, and otherwise "".
func startupTaintOf(node *corev1.Node, key string) string {
	if slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key }) {
		return key
	}
	return ""
}

// hasStartedUp needs the scan, because until then a node has no rule that it could be waiting for.
func hasStartedUp(node *snapshot, rules ruleList, result execution) bool {
	unready := func(r *ruleState) bool {
		return !r.beingRemoved() && !r.lingers() && (!r.progress.Running() || !r.progress.Ready)
	}
	return node.scanned && result.disruption == nil && !rules.any(unready)
}

// Applied returns the node as the decision leaves it.
func (d Decision) Applied(node *corev1.Node) *corev1.Node {
	next := WithState(node, d.State)
	if d.LiftTaint != "" {
		next.Spec.Taints = slices.DeleteFunc(slices.Clone(next.Spec.Taints), func(taint corev1.Taint) bool { return taint.Key == d.LiftTaint })
	}
	return next
}
