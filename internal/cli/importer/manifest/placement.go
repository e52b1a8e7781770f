package manifest

import (
	"cmp"

	"gopkg.in/yaml.v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/cli/importer/report"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// ControlPlaneRoles are the keys of a control-plane node's label and taint, now and formerly.
var ControlPlaneRoles = []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}

// Placement holds the fields that confine a pod to some nodes.
type Placement struct{ nodeSelector, affinity *yaml.Node }

// Within lays what a mapping says over what is known. The keys are those of a pod's spec and of bjw-s' library chart.
func (p Placement) Within(n *yaml.Node) Placement {
	for _, pod := range []*yaml.Node{Field(n, "defaultPodOptions"), n, Field(n, "pod")} {
		p.nodeSelector = cmp.Or(Field(pod, "nodeSelector"), p.nodeSelector)
		p.affinity = cmp.Or(Field(pod, "affinity"), p.affinity)
	}
	return p
}

// Selector returns the nodes that the pod is confined to, or nil for all.
func (p Placement) Selector(file string) (*metav1.LabelSelector, report.Log) {
	var selector metav1.LabelSelector
	var log report.Log
	if p.nodeSelector != nil {
		log.Note(yamldoc.DecodeNode(file, p.nodeSelector, &selector.MatchLabels))
	}
	if n := Field(p.affinity, "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"); n != nil {
		var required corev1.NodeSelector
		log.Note(yamldoc.DecodeNode(file, n, &required))
		var ok bool
		selector.MatchExpressions, ok = requirements(required)
		if !ok {
			log.Leavef(yamldoc.At(file, n), "this affinity", "a nodeSelector has no alternatives, matchFields, Gt or Lt, "+
				"so every node with the device offers it; add the condition to each Rule's when")
		}
	}
	if len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		return nil, log
	}
	return &selector, log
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
