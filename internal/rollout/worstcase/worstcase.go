// Package worstcase says what an edit can cost a node, when no node is known. It decides nothing about disruptions itself:
// it makes up the nodes that the edit could meet, and takes the worst of the planner's forecasts for them.
package worstcase

import (
	"cmp"
	"iter"
	"slices"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/rollout"
)

// Cost is the worst that the edit of one document does to any node.
type Cost struct {
	rollout.Disturbance
	// Unknown means that some nodes could not be tried, so the cost may be higher.
	Unknown bool
}

// maxWork bounds the rules that are forecast for one edit, and so the time that it takes.
const maxWork = 400_000

// Of returns the cost of each changed document. The sets are those that are in force one after the other.
func Of(changed []ruleset.ID, sets ...*ruleset.Set) map[ruleset.ID]Cost {
	costs, work := map[ruleset.ID]Cost{}, maxWork
	for i, before := range sets {
		for _, after := range sets[i+1:] {
			e := newEdit(before, after, changed)
			for _, id := range changed {
				cost := costs[id]
				for _, focus := range e.rulesConcernedBy(id) {
					e.addWorst(focus, &cost, &work)
				}
				costs[id] = cost
			}
		}
	}
	return costs
}

// addWorst tries the focus beside each rule that it is tied to, in each of the ways in which the two may come and go.
func (e *edit) addWorst(focus string, cost *Cost, work *int) {
	family := e.familyOf(focus)
	for s := range e.scenarios(focus, family) {
		if *work -= len(family.names); *work < 0 {
			cost.Unknown = true
			return
		}
		outcomes, err := family.forecast(s)
		cost.Unknown = cost.Unknown || err != nil
		own := slices.IndexFunc(outcomes, func(o rollout.Outcome) bool { return o.Rule == focus })
		if e.moved[focus] || (own >= 0 && reachesOthers(outcomes[own])) {
			for _, outcome := range outcomes {
				cost.Disturbance = cost.Or(outcome.Disturbance)
			}
		}
	}
}

// reachesOthers is false for an edit that only replaces the rule's pod. What befalls other rules is then another edit's doing.
func reachesOthers(o rollout.Outcome) bool {
	if o.Slot || o.MaybeSlot || o.Former == nil || o.Revision == nil {
		return true
	}
	return o.Former.HostState != o.Revision.HostState || !slices.Equal(o.Former.StartsAfter, o.Revision.StartsAfter)
}

// scenario is one made-up node, before the edit and after it.
type scenario struct {
	// matches says for the rules that the scenario is about whether they match. The others do, unless they are rivals of those.
	matches map[string]change[bool]
	modes   map[string]change[string]
	osImage string
}

type change[T any] struct{ before, after T }

func (e *edit) scenarios(focus string, f *family) iter.Seq[scenario] {
	return func(yield func(scenario) bool) {
		for _, partner := range f.names {
			for _, matches := range e.matchesOf(focus, partner) {
				for modes := range e.modeChanges(f.modes) {
					// A driver only verifies by default on Talos.
					if !yield(scenario{matches, modes, ""}) || !yield(scenario{matches, modes, "Talos"}) {
						return
					}
				}
			}
		}
	}
}

func (e *edit) matchesOf(focus, partner string) (all []map[string]change[bool]) {
	for _, own := range e.movesOf(focus) {
		if partner == focus {
			all = append(all, map[string]change[bool]{focus: own})
			continue
		}
		for _, other := range append(e.movesOf(partner), change[bool]{}) {
			all = append(all, map[string]change[bool]{focus: own, partner: other})
		}
	}
	return all
}

// movesOf returns the ways in which a rule can match at some time.
func (e *edit) movesOf(name string) []change[bool] {
	if e.moved[name] && e.before.Rule(name) != nil && e.after.Rule(name) != nil {
		return []change[bool]{{true, true}, {true, false}, {false, true}}
	}
	return []change[bool]{{true, true}}
}

// modeChanges yields each choice of values. A node changes its value only for a mode that is edited.
func (e *edit) modeChanges(modes []string) iter.Seq[map[string]change[string]] {
	return func(yield func(map[string]change[string]) bool) {
		if len(modes) == 0 {
			yield(map[string]change[string]{})
			return
		}
		name := modes[0]
		for others := range e.modeChanges(modes[1:]) {
			for _, before := range valuesOf(cmp.Or(e.before.Mode(name), e.after.Mode(name))) {
				for _, after := range valuesOf(cmp.Or(e.after.Mode(name), e.before.Mode(name))) {
					others[name] = change[string]{before, after}
					if (before == after || e.editedModes[name]) && !yield(others) {
						return
					}
				}
			}
		}
	}
}

func valuesOf(mode *ruleset.Mode) []string { return mode.Spec.Values }
