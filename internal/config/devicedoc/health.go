package devicedoc

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/device"
)

const (
	// maxChecks bounds what the source reads of one device every few seconds.
	maxChecks        = 16
	maxAttributePath = 200
	maxDrops         = 100
)

// outwardLinks lead out of a device's directory. The source follows no such link, whatever its name.
var outwardLinks = []string{"driver", "subsystem", "iommu", "iommu_group", "physfn", "firmware_node", "of_node", "port"}

func (c *checker) health(here fieldPath) {
	checks := c.device.Spec.Health
	if len(checks) > maxChecks {
		c.Errorf(here.pos(), "%d checks; expected at most %d", len(checks), maxChecks)
		return
	}
	for i, check := range checks {
		at := here.in(i)
		switch {
		case !yamldoc.ValidName(check.Name):
			c.Errorf(at.in("name").pos(), "invalid check name %q; expected %s", check.Name, yamldoc.NameFormat)
		case slices.ContainsFunc(checks[:i], func(other device.Check) bool { return other.Name == check.Name }):
			c.Errorf(at.in("name").pos(), "another check is named %q", check.Name)
		}
		c.failure(check, at)
		c.delay(check, at.in("for"))
	}
}

// failure checks what makes a check fail.
func (c *checker) failure(check device.Check, at fieldPath) {
	given := []bool{check.Below != nil, check.Above != nil, len(check.Equals) > 0, len(check.NotEquals) > 0, check.Rises, check.Drops != 0}
	switch count := len(slices.DeleteFunc(given, func(isSet bool) bool { return !isSet })); {
	case count != 1:
		c.Errorf(at.pos(), "a check has exactly one of below, above, equals, notEquals, rises and drops; this one has %d", count)
	case check.Drops == 0:
		c.attributePath(check.Attribute, at.in("attribute"))
	case check.Attribute != "" || check.Line != "":
		c.Errorf(at.in("drops").pos(), "drops takes no attribute and no line")
	case check.Drops < 2 || check.Drops > maxDrops:
		c.Errorf(at.in("drops").pos(), "drops is %d; expected 2 to %d, since one replug is no fault", check.Drops, maxDrops)
	}
}

func (c *checker) attributePath(name string, at fieldPath) {
	elements := strings.Split(name, "/")
	_, globErr := path.Match(name, "")
	switch {
	case name == "":
		c.Errorf(at.pos(), "attribute is missing; expected a file below the device's directory in sysfs, such as hwmon/*/temp1_input")
	case len(name) > maxAttributePath:
		c.Errorf(at.pos(), "attribute has %d characters; expected at most %d", len(name), maxAttributePath)
	case path.IsAbs(name) || slices.Contains(elements, "..") || (len(elements) > 1 && slices.Contains(outwardLinks, elements[0])):
		c.Errorf(at.pos(), "attribute %q is outside the device; expected a path below its directory in sysfs", name)
	case !fs.ValidPath(name) || name == "." || globErr != nil:
		c.Errorf(at.pos(), "invalid attribute %q; expected a path or a glob such as hwmon/*/temp1_input", name)
	}
}

func (c *checker) delay(check device.Check, at fieldPath) {
	switch delay, err := time.ParseDuration(check.For); {
	case check.For == "":
	case err != nil || delay < 0:
		c.Errorf(at.pos(), "for is %q; expected a duration with a unit, such as 10s", check.For)
	case check.Rises || check.Drops != 0:
		c.Errorf(at.pos(), "for has no meaning beside rises or drops; remove it")
	}
}
