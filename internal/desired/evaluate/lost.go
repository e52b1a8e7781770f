package evaluate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hwrules/hwrules/pkg/label"
)

// markLostDevices sets DeviceLost on the verdicts.
func (e *Evaluator) markLostDevices(node *corev1.Node, result *Evaluation) {
	var couldApply map[string]bool
	for i := range result.Verdicts {
		v := &result.Verdicts[i]
		if v.Reason == Matches || v.Undecided() || v.Rule.Spec.Expose == nil || label.Lost(node.Labels, v.Rule.Name) == 0 {
			continue
		}
		if couldApply == nil {
			couldApply = e.rulesThatLackOnlyDevices(node, result)
		}
		v.DeviceLost = couldApply[v.Rule.Name]
	}
}

// rulesThatLackOnlyDevices returns the rules that apply, or might if the node had other devices.
func (e *Evaluator) rulesThatLackOnlyDevices(node *corev1.Node, result *Evaluation) map[string]bool {
	found := map[string]bool{}
	unmet := func(alternatives []string) bool {
		return !slices.ContainsFunc(alternatives, func(name string) bool { return found[name] })
	}
	for i, v := range result.Verdicts {
		switch {
		case v.SkippedBy != "":
		case v.Reason == Matches || v.Undecided():
			found[v.Rule.Name] = true
		case v.Reason == WhenFalse || v.Reason == SelectorFalse || v.Reason == RequirementUnmet:
			// A verdict has only the first reason that was found, so the others are looked for here.
			inOtherMode := slices.ContainsFunc(e.modeNames[i], func(name string) bool {
				mode := result.Mode(name)
				return mode.Err == nil && !slices.Contains(v.Rule.Spec.Mode[name], mode.Value)
			})
			found[v.Rule.Name] = !inOtherMode && selectsButFor(v.Rule.Selector, node.Labels, e.isDeviceLabel) &&
				e.placements[i].whyNot(node) == "" && !slices.ContainsFunc(v.Rule.Requires, unmet)
		}
	}
	return found
}

// selectsButFor leaves out the requirements on the keys that are excused.
func selectsButFor(selector labels.Selector, nodeLabels labels.Set, excused func(key string) bool) bool {
	if selector == nil {
		return true
	}
	requirements, selectsAnything := selector.Requirements()
	return selectsAnything && !slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		return !r.Matches(nodeLabels) && !excused(r.Key())
	})
}
