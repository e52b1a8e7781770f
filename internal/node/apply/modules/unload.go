package modules

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"syscall"

	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// planRemovals plans to unload the modules that the rule lists under remove.
func (a *Action) planRemovals(p *change.Plan) error {
	for _, name := range a.removed {
		if a.LiveModules[name].Builtin {
			return errBuiltIn(name)
		}
		if a.LiveModules[name].Loaded {
			p.Displaces("module %s must be removed", name)
			a.planUnload(p, name, false)
		}
	}
	return nil
}

// keepEarlierModules adds to the new holding the loaded modules that only the earlier holding has.
func (a *Action) keepEarlierModules(p *change.Plan) {
	for _, module := range a.EarlierHolding().Modules {
		if _, held := p.Holding.Module(module.Name); !held && a.LiveModules[module.Name].Loaded {
			p.Holding.Modules = append(p.Holding.Modules, records.Module{Name: module.Name, Dependency: true})
		}
	}
}

// planLeftovers plans to unload the modules that hwrules loaded for the rule, and that no rule holds any more.
func (a *Action) planLeftovers(p *change.Plan) {
	for _, module := range slices.Backward(a.EarlierHolding().Modules) {
		name, live := module.Name, a.LiveModules[module.Name]
		if NeededByVFIO(a.Observation, name) && vfioInUse(a.Observation, p.Holding) {
			continue
		}
		_, ours := a.loadedByUs(name)
		_, wanted := a.findWanted(name)
		leftover := ours && !wanted && len(a.Boot.Holders(name, a.Spec.Rule)) == 0
		// A new installer replaces the module's file, which has no effect while the old build is loaded.
		// So the old build must go, whoever loaded it and whoever holds it.
		superseded := a.UpgradesInstaller() && live.Loaded && !module.Dependency
		if !leftover && !superseded {
			continue
		}
		// A dependency stays if something else has started to use it.
		staysLoaded := func(holder string) bool { return !slices.Contains(a.toUnload, holder) }
		if module.Dependency && (live.Users > 0 || slices.ContainsFunc(live.Holders, staysLoaded)) {
			continue
		}
		p.Displaces("module %s must be unloaded", name)
		a.planUnload(p, name, false)
	}
}

// planUnload plans to unload a module, after the modules that use it. Those may go only if the rule wants or removes
// them, or if hwrules loaded them. reloading says that the module will be loaded again.
func (a *Action) planUnload(p *change.Plan, name string, reloading bool) {
	if slices.Contains(a.toUnload, name) {
		return
	}
	live := a.LiveModules[name]
	var unmanaged []string
	for _, holder := range live.Holders {
		_, ours := a.loadedByUs(holder)
		_, wanted := a.findWanted(holder)
		if ours || wanted || slices.Contains(a.removed, holder) {
			a.planUnload(p, holder, reloading)
		} else {
			unmanaged = append(unmanaged, holder)
		}
	}
	if len(unmanaged) > 0 {
		p.MarkBusy(fmt.Errorf("module %s is in use by the modules %s; list them under modules or remove", name, strings.Join(unmanaged, ", ")), reloading)
	}
	if live.Users > 0 {
		p.MarkBusy(errInUse(name), reloading)
	}
	for _, rule := range a.Boot.Holders(name, a.Spec.Rule) {
		switch {
		case reloading && a.restoresSharedModule(rule, name):
			// No conflict: the reload satisfies the other rule's holding too.
		case reloading && a.Spec.Persist:
			p.MarkBusy(fmt.Errorf("module %s is held by rule %s", name, rule), reloading)
		default:
			p.Conflicts = append(p.Conflicts, ConflictOver(a.Observation, rule, change.Temporary, name, "holds module "+name))
		}
	}
	a.toUnload = append(a.toUnload, name)
}

// unload removes a module from the kernel and from the record. One that has already gone is no error.
func (a *Action) unload(name string) error {
	slog.Info("unloading", "module", name)
	_, reloading := a.findWanted(name)
	err := a.host.Kernel.Unload(name)
	if errors.Is(err, syscall.EAGAIN) {
		return &change.BusyError{Err: errInUse(name), RebootHelps: reloading}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return &change.BusyError{Err: fmt.Errorf("the kernel will not unload module %s: %w; only a reboot removes it", name, err), RebootHelps: reloading}
	}
	delete(a.Boot.Loaded, name)
	return a.host.Records.SaveBoot(a.Boot)
}

func errBuiltIn(name string) error {
	return fmt.Errorf("module %s is built into the kernel, and cannot be removed; use another kernel, or initcall_blacklist on its command line", name)
}

func errInUse(name string) error {
	return fmt.Errorf("module %s is in use by a process, a mount or a device; stop what has it open, or have it evicted with rollout.drain or rollout.resources", name)
}
