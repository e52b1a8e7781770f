package evaluate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/config/expr"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/pkg/label"
)

// Mode is a node's choice for one WorkloadMode.
type Mode struct {
	Name string
	// Value is "" when Err is set.
	Value string
	// Source is "default", "choose", or the label that gave the value.
	Source string
	// SkippedBy is the label that skips every rule that names this mode.
	SkippedBy string
	// Ignored describes a value that is none of the mode's, and so was not used.
	Ignored string
	// Err is the failure of choose.
	Err error
	// AwaitsScan means that choose goes by a device's absence, on a node that the source has not scanned.
	AwaitsScan bool
}

// chooseMode takes the first value among the node's label, the mode's choose expression, and its default.
// After a mistyped value the node stays in its last mode. A node that has had none passes over the value.
func chooseMode(m *ruleset.Mode, node *expr.Node, last string) Mode {
	mode := Mode{Name: m.Name, SkippedBy: firstTrue(node, label.Skip, m.Spec.SkipLabel)}
	mode.setIfValid(m, last, node.Labels[m.Label], m.Label)
	if mode.Source == "" && m.Choose != nil {
		value, err := m.Choose.Eval(node)
		if err != nil {
			mode.Err = fmt.Errorf("choose of WorkloadMode %s: %w", m.Name, err)
			return mode
		}
		mode.setIfValid(m, last, value, "choose")
	}
	if mode.Source == "" {
		mode.setIfValid(m, last, m.Spec.Default, "default")
	}
	return mode
}

// setIfValid sets Value and Source if the WorkloadMode has that value. It records the first invalid value in Ignored.
func (mode *Mode) setIfValid(m *ruleset.Mode, last, value, source string) {
	if slices.Contains(m.Spec.Values, value) {
		mode.Value, mode.Source = value, source
		return
	}
	if value == "" || mode.Ignored != "" {
		return
	}
	effect := "which counts as unset"
	if slices.Contains(m.Spec.Values, last) {
		mode.Value, mode.Source = last, label.ModePrefix+m.Name
		effect = "so the node stays in " + last
	}
	mode.Ignored = fmt.Sprintf("%s gives %.63q, %s; the modes of %s are %s", source, value, effect, m.Name, strings.Join(m.Spec.Values, ", "))
}

// firstTrue returns the first of the labels that is exactly "true" on the node.
func firstTrue(node *expr.Node, keys ...string) string {
	for _, key := range keys {
		if node.Labels[key] == "true" {
			return key
		}
	}
	return ""
}
