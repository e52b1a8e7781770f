package evaluate

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
)

// Conditions returns the types of a node's conditions that are True. It leaves out Ready, which nearly every node has.
func Conditions(node *corev1.Node) (kinds []string) {
	for _, c := range node.Status.Conditions {
		if c.Status == corev1.ConditionTrue && c.Type != corev1.NodeReady {
			kinds = append(kinds, string(c.Type))
		}
	}
	return kinds
}

// WhyUnhealthy gives "" if a node meets a rule's healthy, or the rule has none.
func WhyUnhealthy(r *ruleset.Rule, node *corev1.Node) string {
	if r == nil || r.Healthy == nil {
		return ""
	}
	switch healthy, err := r.Healthy.Eval(Facts(node)); {
	case err != nil:
		return fmt.Sprintf("healthy cannot be evaluated: %.300s", err.Error())
	case !healthy:
		return fmt.Sprintf("healthy is false: %.300s", r.Healthy.Source())
	}
	return ""
}
