package rollout

import (
	"maps"

	"github.com/hwrules/hwrules/internal/rollout/state"
)

// commitment holds the targets of a disruption that is past its drain, and is nil for a node without one. Pods have been
// stopped and the host may be half changed, so no hold and no closed gate calls such a disruption off.
type commitment map[string]string

func commitmentOf(disruption *state.Disruption) commitment {
	if disruption == nil || !disruption.Committed {
		return nil
	}
	committed := commitment{}
	maps.Copy(committed, disruption.Targets)
	return committed
}

func (c commitment) exists() bool { return c != nil }

func (c commitment) covers(rule string) bool {
	_, covered := c[rule]
	return covered
}

// target returns the revision that a rule is being taken to. It is "" for a rule that is to leave, or is not covered.
func (c commitment) target(rule string) string { return c[rule] }
