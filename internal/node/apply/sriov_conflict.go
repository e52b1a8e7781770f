package apply

import (
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/change"
)

// conflictsOver finds the other rules that make virtual functions on a card, or have it on vfio-pci.
func (a *sriovAction) conflictsOver(physical string) []change.Conflict {
	var found []change.Conflict
	for _, rule := range change.OtherRules(a.Boot.Holdings, a.Spec.Rule) {
		if a.Boot.Holdings[rule].NumVFs[physical] > 0 {
			found = append(found, vfConflict(a.Observation, rule, change.WithHolding, physical))
		}
		found = append(found, addressConflicts(a.Observation, rule, change.WithHolding, []string{physical}, a.Boot.Holdings[rule].Addresses)...)
	}
	return found
}

// conflictsOverVFsOf finds the other rules that would lose a card's virtual functions: the one that made them, and those that have them on vfio-pci.
func (a *sriovAction) conflictsOverVFsOf(physical string) []change.Conflict {
	var virtual []string
	for _, d := range a.functions {
		if d.PhysFn == physical {
			virtual = append(virtual, d.Address)
		}
	}
	var found []change.Conflict
	for _, rule := range change.OtherRules(a.Boot.Holdings, a.Spec.Rule) {
		// An undo takes nothing over, so it passes over the holdings that are left from renamed or deleted rules.
		if isUndo := a.Spec.HostState == ""; isUndo && !slices.Contains(a.Spec.Task.Incumbents, rule) {
			continue
		}
		found = append(found, addressConflicts(a.Observation, rule, change.Temporary, virtual, a.Boot.Holdings[rule].Addresses)...)
		if a.Boot.Holdings[rule].NumVFs[physical] > 0 {
			found = append(found, vfConflict(a.Observation, rule, change.Temporary, physical))
		}
	}
	for i := range found {
		found[i].Reason += ", which must go for now, as they could if it required this rule"
	}
	return found
}

func vfConflict(o *change.Observation, rule string, kind change.ConflictKind, physical string) change.Conflict {
	drop := func() { delete(o.Boot.Holdings[rule].NumVFs, physical) }
	return change.Conflict{Rule: rule, Reason: "makes the virtual functions of " + physical, Kind: kind, Drop: drop}
}

// checkIncumbents finds, before a drain, the rules that would still be in the way after it.
func (a *sriovAction) checkIncumbents() error {
	var found []change.Conflict
	for _, d := range a.selected {
		found = append(found, a.conflictsOver(d.Address)...)
		if d.NumVFs != a.Spec.SRIOV.NumVFs {
			found = append(found, a.conflictsOverVFsOf(d.Address)...)
		}
	}
	return conflictWithIncumbents(a.Spec, found)
}

// vfsWillGo reports whether a card's virtual functions are removed before this rule could bind the card itself to vfio-pci.
// They are if this rule made them, or one that leaves in the same disruption.
func vfsWillGo(o *change.Observation, physical string) bool {
	for rule, holding := range o.Boot.Holdings {
		leaves := o.BeforeDrain && !slices.Contains(o.Spec.Task.Incumbents, rule)
		if holding.NumVFs[physical] > 0 && o.Boot.MadeVFs[physical] && (rule == o.Spec.Rule || leaves) {
			return true
		}
	}
	return false
}
