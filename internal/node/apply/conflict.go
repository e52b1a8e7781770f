package apply

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

func sortConflicts(conflicts []change.Conflict) {
	slices.SortStableFunc(conflicts, func(a, b change.Conflict) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Rule, b.Rule))
	})
}

// conflictError reports conflicts as NeedsSlot, with the first reason of each rule.
func conflictError(conflicts []change.Conflict) error {
	reasons := map[string]string{}
	for _, c := range slices.Backward(conflicts) {
		reasons[c.Rule] = "rule " + c.Rule + " " + c.Reason
	}
	return &outcomeError{
		outcome: protocol.NeedsSlot,
		message: strings.Join(slices.Sorted(maps.Values(reasons)), "; ") + "; make the rules agree, or keep them off the same node",
		holders: slices.Sorted(maps.Keys(reasons)),
	}
}

// conflictWithIncumbents is the error for the conflicts that a disruption would not end, or nil.
func conflictWithIncumbents(spec protocol.Spec, conflicts []change.Conflict) error {
	conflicts = slices.DeleteFunc(conflicts, func(c change.Conflict) bool { return !slices.Contains(spec.Task.Incumbents, c.Rule) })
	if len(conflicts) == 0 {
		return nil
	}
	return conflictError(conflicts)
}

// takeOver resolves conflicts in this rule's favour, in memory. That needs a slot, and the other rules must have left
// the node. The rest of their holdings stays, so that it can still be undone.
func takeOver(o *change.Observation, conflicts []change.Conflict) error {
	var blocking []change.Conflict
	for _, c := range conflicts {
		if !o.HasSlot || slices.Contains(o.Spec.Task.Incumbents, c.Rule) {
			blocking = append(blocking, c)
		}
	}
	if len(blocking) > 0 {
		return conflictError(blocking)
	}

	for _, c := range conflicts {
		c.Drop()
		o.Boot.UpdateHolding(c.Rule, func(holding *records.Holding) { holding.Applied, holding.Verified = false, false })
		if c.Kind == change.Temporary {
			continue
		}
		// The other rule must not restore its state by itself.
		delete(o.Persistent.Grants, c.Rule)
		delete(o.Persistent.Persisted, c.Rule)
		delete(o.Persistent.Blocked, c.Rule)
		if !slices.Contains(o.OverriddenRules, c.Rule) {
			o.OverriddenRules = append(o.OverriddenRules, c.Rule)
		}
	}
	return nil
}
