package gdp

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// selector returns the nodes that the plugin's pod is confined to, or nil for all.
func (s enclosing) selector() (*metav1.LabelSelector, diag.List) {
	var selector metav1.LabelSelector
	var notes diag.List
	if s.nodeSelector != nil {
		notes = yamldoc.DecodeNode(s.file, s.nodeSelector, &selector.MatchLabels)
	}
	if n := field(s.affinity, "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"); n != nil {
		var required corev1.NodeSelector
		notes = append(notes, yamldoc.DecodeNode(s.file, n, &required)...)
		var ok bool
		selector.MatchExpressions, ok = requirements(required)
		if !ok {
			notes.Warnf(yamldoc.At(s.file, n), "this affinity is not carried over, so every node with the device offers it: "+
				"a nodeSelector has no alternatives, matchFields, Gt or Lt; add the condition to each Rule's when")
		}
	}
	if len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		return nil, notes
	}
	return &selector, notes
}

// requirements reports whether a label selector can say the same as an affinity.
func requirements(required corev1.NodeSelector) ([]metav1.LabelSelectorRequirement, bool) {
	terms := required.NodeSelectorTerms
	if len(terms) != 1 || len(terms[0].MatchFields) > 0 {
		return nil, false
	}
	var all []metav1.LabelSelectorRequirement
	for _, e := range terms[0].MatchExpressions {
		if e.Operator == corev1.NodeSelectorOpGt || e.Operator == corev1.NodeSelectorOpLt {
			return nil, false
		}
		all = append(all, metav1.LabelSelectorRequirement{Key: e.Key, Operator: metav1.LabelSelectorOperator(e.Operator), Values: e.Values})
	}
	return all, true
}
