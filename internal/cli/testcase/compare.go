package testcase

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/node/health"
	"github.com/hwrules/hwrules/internal/rollout"
)

// Mismatch is a field of expect that a node does not meet. Modes, labels and resources are written as name=value.
type Mismatch struct {
	Field string `json:"field"`
	// Missing were expected, and Unexpected were not.
	Missing    []string `json:"missing,omitempty"`
	Unexpected []string `json:"unexpected,omitempty"`
}

// Compare returns nothing if the node gets what the case expects. units are those of [Case.Units].
func (c Case) Compare(node *corev1.Node, forecast rollout.Forecast, units map[string]int, findings health.Findings) []Mismatch {
	var rules, held, unhealthy, faulty, images, pools []string
	for _, outcome := range forecast.Outcomes {
		if outcome.Hold.Phase != "" {
			held = append(held, outcome.Rule)
		}
		if outcome.Revision != nil {
			rules, images = append(rules, outcome.Rule), append(images, outcome.Revision.Images()...)
			if verdict := forecast.Verdict(outcome.Rule); verdict != nil && evaluate.WhyUnhealthy(verdict.Rule, node) != "" {
				unhealthy = append(unhealthy, outcome.Rule)
			}
		}
	}
	for place := range findings {
		faulty = append(faulty, place.Address)
	}
	for _, pool := range forecast.Pools {
		pools = append(pools, pool.Name)
	}
	modes := map[string]string{}
	for _, mode := range forecast.Modes {
		if mode.SkippedBy == "" {
			modes[mode.Name] = mode.Value
		}
	}

	mismatches := []Mismatch{
		compareLists("rules", c.Expect.Rules, rules),
		// A hold would otherwise pass for a rule that does not apply.
		compareLists("held", append([]string{}, c.Expect.Held...), held),
		compareLists("unhealthy", c.Expect.Unhealthy, unhealthy),
		compareLists("faulty", c.Expect.Faulty, faulty),
		compareLists("images", c.Expect.Images, images),
		compareLists("pools", c.Expect.Pools, pools),
		compareValues("modes", c.Expect.Modes, modes),
		compareValues("labels", c.Expect.Labels, node.Labels),
		compareUnits(c.Expect.Resources, units),
	}
	return slices.DeleteFunc(mismatches, func(m Mismatch) bool { return len(m.Missing)+len(m.Unexpected) == 0 })
}

// compareLists ignores order. It checks nothing if want is nil.
func compareLists(field string, want, got []string) Mismatch {
	if want == nil {
		return Mismatch{}
	}
	return Mismatch{Field: field, Missing: without(want, got), Unexpected: without(got, want)}
}

func without(list, others []string) []string {
	rest := slices.DeleteFunc(slices.Clone(list), func(item string) bool { return slices.Contains(others, item) })
	slices.Sort(rest)
	return slices.Compact(rest)
}

// compareValues checks only the keys of want, in which an empty value stands for none.
func compareValues(field string, want, got map[string]string) Mismatch {
	mismatch := Mismatch{Field: field}
	for _, key := range sortedKeys(want) {
		if want[key] != got[key] && want[key] != "" {
			mismatch.Missing = append(mismatch.Missing, key+"="+want[key])
		}
		if want[key] != got[key] && got[key] != "" {
			mismatch.Unexpected = append(mismatch.Unexpected, key+"="+got[key])
		}
	}
	return mismatch
}

func compareUnits(want map[string]uint32, got map[string]int) Mismatch {
	wanted, offered := map[string]string{}, map[string]string{}
	for name, units := range want {
		wanted[name], offered[name] = fmt.Sprint(units), fmt.Sprint(got[name])
	}
	return compareValues("resources", wanted, offered)
}

func sortedKeys[V any](values map[string]V) []string { return slices.Sorted(maps.Keys(values)) }
