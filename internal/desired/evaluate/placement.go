package evaluate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/pkg/label"
)

// placement is what a rule's pod asks of a node. A node that can never run the pod must not get the rule,
// because it would take a share of maxStarting for ever.
type placement struct {
	// os is "" if the pod's images may be for any.
	os       string
	affinity nodeaffinity.RequiredNodeAffinity
	// keys are the labels that affinity goes by.
	keys []string
}

// placementOf merges the daemon's and the workload's templates as their pod does. It leaves out what they ask of the
// controller's own labels, since those come and go with the rules.
func placementOf(r *ruleset.Rule) placement {
	var templates []*corev1.PodTemplateSpec
	if r.Spec.Driver != nil && r.Spec.Driver.Daemon != nil {
		templates = append(templates, r.Spec.Driver.Daemon)
	}
	if r.Spec.Workload != nil {
		templates = append(templates, r.Spec.Workload)
	}
	pod := corev1.PodSpec{NodeSelector: map[string]string{}, OS: &corev1.PodOS{}}
	for _, template := range templates {
		maps.Copy(pod.NodeSelector, template.Spec.NodeSelector)
		pod.Affinity, pod.OS = cmp.Or(template.Spec.Affinity, pod.Affinity), cmp.Or(template.Spec.OS, pod.OS)
	}
	maps.DeleteFunc(pod.NodeSelector, func(key, _ string) bool { return label.WrittenByController(key) })
	pod.Affinity = withoutOwnLabels(pod.Affinity)

	os := pod.OS.Name
	if r.HasHostAction() || r.Spec.Expose != nil {
		os = corev1.Linux
	}
	return placement{os: string(os), affinity: nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: pod}), keys: selectedKeys(pod)}
}

// selectedKeys expects an affinity from withoutOwnLabels, which is nil unless it has required terms.
func selectedKeys(pod corev1.PodSpec) []string {
	keys := slices.Collect(maps.Keys(pod.NodeSelector))
	if pod.Affinity != nil {
		for _, term := range pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			for _, requirement := range term.MatchExpressions {
				keys = append(keys, requirement.Key)
			}
		}
	}
	return keys
}

// withoutOwnLabels returns nil if some term then asks for nothing, and so fits every node.
func withoutOwnLabels(affinity *corev1.Affinity) *corev1.Affinity {
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	affinity = affinity.DeepCopy()
	terms := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	for i := range terms {
		terms[i].MatchExpressions = slices.DeleteFunc(terms[i].MatchExpressions, func(e corev1.NodeSelectorRequirement) bool {
			return label.WrittenByController(e.Key)
		})
		if len(terms[i].MatchExpressions)+len(terms[i].MatchFields) == 0 {
			return nil
		}
	}
	if len(terms) == 0 {
		return nil
	}
	return affinity
}

// whyNot says why the pod cannot run on a node, or gives "".
func (p placement) whyNot(node *corev1.Node) string {
	if os := node.Labels[corev1.LabelOSStable]; p.os != "" && os != "" && os != p.os {
		return "it needs " + p.os + ", and the node runs " + os
	}
	// An invalid term must not take the rule off any node. The API server refuses its DaemonSet, which holds them.
	if fits, err := p.affinity.Match(node); !fits && err == nil {
		return "the nodeSelector or the affinity of its template does not match"
	}
	return ""
}

// failsTrustedLabel reports whether a node fails a selector on a label that the NodeRestriction admission plugin protects.
func failsTrustedLabel(selector labels.Selector, node *corev1.Node) bool {
	requirements, _ := selector.Requirements()
	return slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		domain, _, _ := strings.Cut(r.Key(), "/")
		return strings.HasSuffix("."+domain, "."+corev1.LabelNamespaceNodeRestriction) && !r.Matches(labels.Set(node.Labels))
	})
}
