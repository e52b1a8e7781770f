package evaluate

import (
	"strings"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/pkg/label"
)

// screen spares CEL the rules for hardware that a node lacks, which are most.
type screen struct {
	// guarded says of each rule whether its condition needs a device, and byDevice lists the rules that need each.
	guarded  []bool
	byDevice map[string][]int
	// ruledOut says of each rule whether its condition is known to be false on the last node read.
	ruledOut []bool
}

func newScreen(rules []*ruleset.Rule) *screen {
	s := &screen{guarded: make([]bool, len(rules)), byDevice: map[string][]int{}, ruledOut: make([]bool, len(rules))}
	for i, r := range rules {
		if r.When != nil && r.When.Guard() != "" {
			s.guarded[i], s.byDevice[r.When.Guard()] = true, append(s.byDevice[r.When.Guard()], i)
		}
	}
	return s
}

// read sets ruledOut for a node. In the same pass over the labels, it finds the rules that are skipped by name.
func (s *screen) read(nodeLabels map[string]string) (skipped []string) {
	copy(s.ruledOut, s.guarded)
	for key, value := range nodeLabels {
		if device, ok := strings.CutPrefix(key, label.DevicePrefix); ok && value == "true" {
			for _, i := range s.byDevice[device] {
				s.ruledOut[i] = false
			}
		} else if rule, ok := strings.CutPrefix(key, label.SkipPrefix); ok && value == "true" {
			skipped = append(skipped, rule)
		}
	}
	return skipped
}
