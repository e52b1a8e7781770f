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

// LeftToDaemon says what a daemon has yet to load, or returns "".
func LeftToDaemon(sys string, daemon records.Daemon) string {
	for _, module := range daemon.Modules {
		if drift := moduleDrift(module, kmod.ReadLive(sys, module.Name), &records.Boot{}); drift != "" {
			return drift
		}
	}
	return ""
}

// daemonHasLoaded reports whether a module that the rule removes is its daemon's own by now, as when the daemon's pod was deleted.
func (a *Action) daemonHasLoaded(name string) bool {
	isIt := func(module records.Module) bool { return module.Name == name }
	return !a.HasSlot && a.SameHostState() && slices.ContainsFunc(a.Boot.Daemons[a.Spec.Rule].Modules, isIt)
}

// recordDaemons notes the modules for the watcher to verify.
func (a *Action) recordDaemons() {
	if daemon, runs := a.Boot.Daemons[a.Spec.Rule]; runs {
		daemon.Modules = a.fromDaemon
		a.Boot.Daemons[a.Spec.Rule] = daemon
	}
}
