package ruleset

import (
	"cmp"
	"slices"

	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/pkg/rule"
)

// maxModeValues is far above the two or three that a mode has in practice.
const maxModeValues = 64

func (c *checker) mode(s *rule.WorkloadModeSpec) *Mode {
	name := c.document.Name
	m := &Mode{Name: name, Pos: c.document.Pos, Spec: *s, Label: cmp.Or(s.Label, label.ModeOverridePrefix+name)}
	if len(s.Values) == 0 || len(s.Values) > maxModeValues {
		c.errorf(spec.in("values"), "a WorkloadMode needs 1 to %d values, such as [container, vm-passthrough]", maxModeValues)
		return m
	}
	for i, value := range s.Values {
		c.labelValue(spec.in("values", i), value)
		if value == "" || slices.Contains(s.Values[:i], value) {
			c.errorf(spec.in("values", i), "the value %q is empty or repeated", value)
		}
	}
	if s.Default == "" {
		c.errorf(spec.in("default"), "a WorkloadMode needs a default, which is one of its values")
	}
	oneOf(c, spec.in("default"), s.Default, s.Values...)
	c.nodeLabel(spec.in("label"), m.Label)
	if s.SkipLabel != "" {
		c.nodeLabel(spec.in("skipLabel"), s.SkipLabel)
	}
	if s.Choose != "" {
		m.Choose = c.text(spec.in("choose"), s.Choose)
	}
	if m.Choose != nil && len(m.Choose.Mentions().Devices) > 0 {
		first := m.Choose.Mentions().Devices[0]
		c.diags.Warnf(c.source.Within(first.Offset, spec.in("choose")...),
			"choose goes by the device %q, so a card that fails can switch the node's mode and drain it; go by a label that stays, such as the machine's type", first.Value)
	}
	return m
}
