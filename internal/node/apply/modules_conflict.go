package apply

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// conflicts compares the modules that the rule loads and removes with the other rules' records.
func (a *modulesAction) conflicts(mine records.Claim) []conflict {
	var found []conflict
	for _, rule := range otherRules(a.boot.Claims, a.spec.Rule) {
		theirs := a.boot.Claims[rule]
		for _, module := range mine.Modules {
			if reason := claimMismatch(module, theirs); reason != "" {
				found = append(found, a.moduleConflict(rule, withClaim, module.Name, reason))
			}
		}
		for _, name := range mine.Remove {
			if _, holds := theirs.Module(name); holds {
				found = append(found, a.moduleConflict(rule, withClaim, name, "holds module "+name))
			}
		}
	}
	for _, rule := range otherRules(a.persistent.Persisted, a.spec.Rule) {
		for _, module := range mine.Modules {
			if reason := parameterMismatch(module, a.persistent.Persisted[rule].Parameters[module.Name]); reason != "" {
				found = append(found, a.moduleConflict(rule, withPersistedParameters, module.Name, reason))
			}
		}
	}
	return found
}

// moduleConflict returns a conflict with a rule that holds or removes a module.
func (o *observation) moduleConflict(rule string, kind conflictKind, module, reason string) conflict {
	drop := func() {
		o.boot.UpdateClaim(rule, func(c *records.Claim) {
			c.Modules = slices.DeleteFunc(c.Modules, func(m records.Module) bool { return m.Name == module })
			c.Remove = without(c.Remove, module)
		})
	}
	return conflict{rule: rule, reason: reason, kind: kind, drop: drop}
}

// claimMismatch says why another rule's claim rules out a module as this rule wants it, or returns "".
func claimMismatch(mine records.Module, claim records.Claim) string {
	theirs, holds := claim.Module(mine.Name)
	switch {
	case slices.Contains(claim.Remove, mine.Name):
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
