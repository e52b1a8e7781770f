package devicedoc

import (
	"slices"

	"github.com/hwrules/hwrules/internal/config/regexpsize"
	"github.com/hwrules/hwrules/pkg/device"
)

// MaxPatternSteps bounds the regular expressions of all the users' Devices together, which the source compiles on every node.
// A real pattern has a few dozen steps.
const MaxPatternSteps = 50_000

// TooManyPatternSteps is the format of the error, for the steps and the limit.
const TooManyPatternSteps = "with this Device, the Devices' regular expressions come to %d characters with their repeats written out; " +
	"expected at most %d. Write + or * in place of a large repeat such as {1,999}"

// PatternSteps returns the size of a valid Device's regular expressions.
func PatternSteps(d *device.Device) int { return entrySteps(d.Spec.Match) }

func entrySteps(entries []device.Match) (total int) {
	for _, m := range entries {
		patterns := m.NodeNamePattern
		if m.USB != nil {
			patterns = slices.Concat(patterns, m.USB.Manufacturer, m.USB.ProductName)
		}
		for _, pattern := range patterns {
			steps, _ := regexpsize.Steps(pattern) // Check has reported an invalid one.
			total += steps
		}
		total += entrySteps(m.Except) + entrySteps(m.With)
	}
	return total
}
