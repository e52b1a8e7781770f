package apply

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// conflict is something that another rule holds, and that is in the way of a plan.
type conflict struct {
	rule string
	// reason completes a sentence that starts with the other rule's name.
	reason string
	kind   conflictKind
	// drop deletes the contested item from the other rule's records, in memory.
	drop func()
}

// conflictKind says where the other rule's hold is recorded. Of one rule's conflicts, the lowest kind is reported.
type conflictKind int

const (
	withClaim conflictKind = iota
	withGrant
	withPersistedParameters
	withFirmware
	// temporary means that the two rules agree, but that something which the other holds must be taken away for now.
	temporary
)

func sortConflicts(conflicts []conflict) {
	slices.SortStableFunc(conflicts, func(a, b conflict) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.rule, b.rule))
	})
}

// conflictError reports conflicts as NeedsSlot, with the first reason of each rule.
func conflictError(conflicts []conflict) error {
	reasons := map[string]string{}
	for _, c := range slices.Backward(conflicts) {
		reasons[c.rule] = "rule " + c.rule + " " + c.reason
	}
	return &outcomeError{
		outcome: protocol.NeedsSlot,
		message: strings.Join(slices.Sorted(maps.Values(reasons)), "; ") + "; make the rules agree, or keep them off the same node",
		holders: slices.Sorted(maps.Keys(reasons)),
	}
}

// takeOver resolves conflicts in this rule's favour, in memory. That needs a slot, and the other rules must have left
// the node. The rest of their claims stays, so that it can still be undone.
func takeOver(o *observation, conflicts []conflict) error {
	var blocking []conflict
	for _, c := range conflicts {
		if !o.hasSlot || slices.Contains(o.spec.Task.Incumbents, c.rule) {
			blocking = append(blocking, c)
		}
	}
	if len(blocking) > 0 {
		return conflictError(blocking)
	}

	for _, c := range conflicts {
		c.drop()
		o.boot.UpdateClaim(c.rule, func(claim *records.Claim) { claim.Applied, claim.Verified = false, false })
		if c.kind == temporary {
			continue
		}
		// The other rule must not restore its state by itself.
		delete(o.persistent.Grants, c.rule)
		delete(o.persistent.Persisted, c.rule)
		if !slices.Contains(o.overriddenRules, c.rule) {
			o.overriddenRules = append(o.overriddenRules, c.rule)
		}
	}
	return nil
}
