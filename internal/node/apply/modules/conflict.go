package modules

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/apply/vfio"
)

// conflicts compares the modules that the rule loads and removes with the other rules' records.
func (a *Action) conflicts(mine records.Holding) []change.Conflict {
	var found []change.Conflict
	for _, rule := range change.OtherRules(a.Boot.Holdings, a.Spec.Rule) {
		theirs := a.Boot.Holdings[rule]
		for _, module := range mine.Modules {
			if reason := holdingMismatch(module, theirs); reason != "" {
				found = append(found, ConflictOver(a.Observation, rule, change.WithHolding, module.Name, reason))
			}
		}
		for _, name := range mine.Remove {
			if _, holds := theirs.Module(name); holds {
				found = append(found, ConflictOver(a.Observation, rule, change.WithHolding, name, "holds module "+name))
			}
		}
	}
	for _, rule := range change.OtherRules(a.Persistent.Persisted, a.Spec.Rule) {
		for _, module := range mine.Modules {
			if reason := parameterMismatch(module, a.Persistent.Persisted[rule].Parameters[module.Name]); reason != "" {
				found = append(found, ConflictOver(a.Observation, rule, change.WithPersistedParameters, module.Name, reason))
			}
		}
	}
	return found
}

// ConflictOver returns a conflict with a rule that holds or removes a module.
func ConflictOver(o *change.Observation, rule string, kind change.ConflictKind, module, reason string) change.Conflict {
	drop := func() {
		o.Boot.UpdateHolding(rule, func(c *records.Holding) {
			c.Modules = slices.DeleteFunc(c.Modules, func(m records.Module) bool { return m.Name == module })
			c.Remove = change.Without(c.Remove, module)
		})
	}
	return change.Conflict{Rule: rule, Reason: reason, Kind: kind, Drop: drop}
}

// holdingMismatch says why another rule's holding rules out a module as this rule wants it, or returns "".
func holdingMismatch(mine records.Module, holding records.Holding) string {
	theirs, holds := holding.Module(mine.Name)
	switch {
	case slices.Contains(holding.Remove, mine.Name):
		return "removes module " + mine.Name
	case holds && mine.Pinned() && theirs.Pinned() && mine.Image != theirs.Image:
		return "holds another build of module " + mine.Name
	}
	return parameterMismatch(mine, theirs.Parameters)
}

// parameterMismatch describes the first parameter to which another rule gives a different value, or returns "".
func parameterMismatch(mine records.Module, theirs map[string]string) string {
	for _, key := range slices.Sorted(maps.Keys(mine.Parameters)) {
		if value, set := theirs[key]; set && !kmod.Same(value, mine.Parameters[key]) {
			return fmt.Sprintf("holds module %s with %s=%q", mine.Name, key, value)
		}
	}
	return ""
}

var vfioModules = []string{"vfio", "vfio_iommu_type1", "vfio_pci_core", "vfio_virqfd"}

// NeededByVFIO reports whether unloading one of the modules would take vfio-pci away.
// The kernel would allow that, because a bound function holds no reference to its driver's module.
func NeededByVFIO(o *change.Observation, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return vfio.IsDriver(name) || slices.Contains(vfioModules, name) || NeededByVFIO(o, o.LiveModules[name].Holders...)
	})
}

// vfioInUse reports whether the rule's new holding, or any other rule's, has functions on vfio-pci.
func vfioInUse(o *change.Observation, mine records.Holding) bool {
	hasFunctions := func(rule string) bool { return len(o.Boot.Holdings[rule].Addresses) > 0 }
	return len(mine.Addresses) > 0 || slices.ContainsFunc(change.OtherRules(o.Boot.Holdings, o.Spec.Rule), hasFunctions)
}
