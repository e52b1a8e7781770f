package apply

import (
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/modules"
	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// conflicts finds the other rules that hold the same functions. It also finds the cases where one rule removes a module
// that vfio-pci needs while the other has functions on it; the modules' own check misses those, as no holding lists them.
func (a *vfioAction) conflicts(mine records.Holding) []change.Conflict {
	var found []change.Conflict
	for _, rule := range change.OtherRules(a.Boot.Holdings, a.Spec.Rule) {
		theirs := a.Boot.Holdings[rule]
		found = append(found, addressConflicts(a.Observation, rule, change.WithHolding, mine.Addresses, theirs.Addresses)...)
		for _, address := range mine.Addresses {
			if theirs.NumVFs[address] > 0 {
				found = append(found, vfConflict(a.Observation, rule, change.WithHolding, address))
			}
		}
		if modules.NeededByVFIO(a.Observation, mine.Remove...) {
			// Every one of their functions would lose its driver.
			found = append(found, addressConflicts(a.Observation, rule, change.WithHolding, theirs.Addresses, theirs.Addresses)...)
		}
		for _, name := range theirs.Remove {
			if len(mine.Addresses) > 0 && modules.NeededByVFIO(a.Observation, name) {
				found = append(found, modules.ConflictOver(a.Observation, rule, change.WithHolding, name, "removes module "+name))
			}
		}
	}
	for _, rule := range change.OtherRules(a.Persistent.Grants, a.Spec.Rule) {
		found = append(found, addressConflicts(a.Observation, rule, change.WithGrant, mine.Addresses, a.Persistent.Grants[rule].Addresses)...)
	}
	return found
}

// addressConflicts returns a conflict with a rule for each address that is in both lists.
func addressConflicts(o *change.Observation, rule string, kind change.ConflictKind, mine, theirs []string) []change.Conflict {
	var found []change.Conflict
	for _, address := range mine {
		if !slices.Contains(theirs, address) {
			continue
		}
		drop := func() {
			o.Boot.UpdateHolding(rule, func(c *records.Holding) { c.Addresses = change.Without(c.Addresses, address) })
		}
		found = append(found, change.Conflict{Rule: rule, Reason: "holds " + address, Kind: kind, Drop: drop})
	}
	return found
}
