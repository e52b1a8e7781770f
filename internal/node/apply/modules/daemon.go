package modules

import (
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// A rule's daemon starts after hwrules has converged, and loads modules of its own. hwrules only verifies those.

// splitOffDaemons notes which of the rule's modules are its daemon's, and returns the rest.
// A module is the daemon's if hwrules has no file for it, or if the rule removes the host's.
func (a *Action) splitOffDaemons(named []records.Module) []records.Module {
	return slices.DeleteFunc(named, func(module records.Module) bool {
		removed := slices.ContainsFunc(a.Spec.Remove, func(name string) bool { return kmod.Name(name) == module.Name })
		_, renamed := a.catalog.renamed[module.Name]
		hasFile := a.catalog.has(module.Name) || renamed
		if !a.Spec.Daemon || module.Image != "" || (hasFile && !removed) {
			return false
		}
		a.fromDaemon = append(a.fromDaemon, module)
		return true
	})
}

// LeftToDaemon says what a holding's daemon has yet to load, or returns "".
func LeftToDaemon(sys string, holding records.Holding) string {
	for _, module := range holding.FromDaemon {
		if drift := moduleDrift(module, kmod.ReadLive(sys, module.Name), &records.Boot{}); drift != "" {
			return drift
		}
	}
	return ""
}
