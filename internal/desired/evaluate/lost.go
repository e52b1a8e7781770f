package evaluate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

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
			selects, _ := selectsButFor(v.Rule.Selector, node.Labels, e.isDeviceLabel)
			found[v.Rule.Name] = !inOtherMode && selects &&
				e.placements[i].whyNot(node) == "" && !slices.ContainsFunc(v.Rule.Requires, unmet)
		}
	}
	return found
}
