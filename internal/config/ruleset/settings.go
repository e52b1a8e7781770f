package ruleset

import (
	"slices"
	"strings"
	"unicode"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/pkg/rule"
)

// maxSettings bounds what a rule's pod reads of each device at every check.
const maxSettings = 64

func (c *checker) settings(at path, s *rule.Spec) {
	if len(s.Settings) > maxSettings {
		c.errorf(at, "%d settings; expected at most %d", len(s.Settings), maxSettings)
		c.expands(at)
		return
	}
	// They would be written before the daemon had started its driver, and repairing one would take a slot.
	if len(s.Settings) > 0 && hasDaemon(s) {
		c.errorf(at, "a rule with a daemon or a disruptive workload cannot have settings; put them in a rule that requires this one")
	}
	for i, setting := range s.Settings {
		c.device(at.in(i, "device"), setting.Device, false)
		if err := sysfs.CheckSettable(setting.Attribute); err != nil {
			c.errorf(at.in(i, "attribute"), "%v", err)
		}
		if slices.ContainsFunc(s.Settings[:i], func(other rule.Setting) bool {
			return other.Device == setting.Device && other.Attribute == setting.Attribute
		}) {
			c.errorf(at.in(i, "attribute"), "%q of Device %q is set twice, and can keep only one value", setting.Attribute, setting.Device)
		}
		c.settingValue(at.in(i, "value"), setting.Value)
	}
}

func (c *checker) settingValue(at path, value string) {
	c.checkVariables(at, value)
	switch {
	case strings.TrimSpace(value) == "":
		c.errorf(at, "value is missing; expected what the attribute is to show")
	case strings.ContainsFunc(value, unicode.IsControl) || len(value) > sysfs.MaxValue:
		c.errorf(at, "value is %.80q; expected one line of at most %d bytes", value, sysfs.MaxValue)
	}
}
