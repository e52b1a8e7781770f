package modules

import (
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// observeWanted works out which modules must be loaded, with their dependencies, and reads their state.
func (a *Action) observeWanted() error {
	if len(a.Spec.Modules)+len(a.ExtraModules)+len(a.Spec.Remove) == 0 {
		return nil
	}
	config, err := a.readConfig()
	if err != nil {
		return err
	}
	a.catalog, err = readCatalog(a.host, a.Spec, config)
	if err != nil {
		return err
	}
	named, err := namedModules(a.host, a.Spec, a.catalog, a.Matched)
	if err != nil {
		return err
	}

	if a.wanted, err = a.inLoadOrder(a.splitOffDaemons(named)); err != nil {
		return err
	}
	a.RenamedModules = a.catalog.renamed

	for _, w := range a.wanted {
		a.waitForInit(w.Name)
		// What was read before the wait may be out of date.
		delete(a.LiveModules, w.Name)
		a.readLive(w.Name)
	}
	return nil
}

// inLoadOrder returns the rule's modules and those of the other actions, with what they need.
func (a *Action) inLoadOrder(named []records.Module) ([]wantedModule, error) {
	order := loadOrder{catalog: a.catalog, image: a.Spec.Image, named: named}
	add := order.add
	if verifiesOnly(a.host, a.Spec) {
		add = order.addAlone
	}
	for _, module := range named {
		if err := add(module.Name, true); err != nil {
			return nil, err
		}
	}
	for _, name := range a.ExtraModules {
		if err := add(name, false); err != nil {
			return nil, err
		}
	}
	return order.list, nil
}

func (a *Action) observeRemoved() error {
	for _, given := range a.Spec.Remove {
		if err := kmod.CheckName(given); err != nil {
			return err
		}
		name := kmod.Name(given)
		if a.catalog != nil {
			name = a.catalog.nameInside(name)
		}
		// A rule that both removes and loads a module replaces the in-tree build. planReloads handles that.
		if w, _ := a.findWanted(name); w.required || a.daemonHasLoaded(name) {
			continue
		}
		a.removed = append(a.removed, name)
		a.readLive(name)
	}
	return nil
}

// waitForInit gives a module that udev is still loading some time to finish. One that hangs fails verification later.
func (a *Action) waitForInit(name string) {
	const attempts = 15
	for range attempts {
		if !kmod.ReadLive(a.host.Sys, name).Initializing {
			return
		}
		time.Sleep(a.host.Interval)
	}
}

// readConfig reads modprobe.d, except for the files that this run is about to rewrite or delete.
func (a *Action) readConfig() (*kmod.Config, error) {
	ignored := []string{kmod.PersistedName(a.Spec.Rule)}
	for _, rule := range a.OverriddenRules {
		ignored = append(ignored, kmod.PersistedName(rule))
	}
	return kmod.ReadConfig(a.host.Root, a.host.CommandLine, ignored...)
}

// readLive adds a module to LiveModules, with the modules that use it and so would have to be unloaded before it.
func (a *Action) readLive(name string) {
	if _, done := a.LiveModules[name]; done {
		return
	}
	a.LiveModules[name] = kmod.ReadLive(a.host.Sys, name)
	for _, holder := range a.LiveModules[name].Holders {
		a.readLive(holder)
	}
}

func (a *Action) findWanted(name string) (wantedModule, bool) {
	i := slices.IndexFunc(a.wanted, func(w wantedModule) bool { return w.Name == name })
	if i < 0 {
		return wantedModule{}, false
	}
	return a.wanted[i], true
}

// loadedByUs returns the record of how hwrules loaded a module, unless it has been unloaded or loaded again since.
func (a *Action) loadedByUs(name string) (records.Loaded, bool) {
	loaded, recorded := a.Boot.Loaded[name]
	live := a.LiveModules[name]
	if !recorded || !live.Loaded || live.Inode != loaded.Inode {
		return records.Loaded{}, false
	}
	return loaded, true
}

// matchedModaliases returns, sorted, the modaliases of the devices for which the rule loads modules.
func (a *Action) matchedModaliases() []string {
	var aliases []string
	for _, name := range a.DeviceNames() {
		for _, d := range a.Matched[name] {
			aliases = append(aliases, modaliases(d)...)
		}
	}
	slices.Sort(aliases)
	return slices.Compact(aliases)
}

func modaliases(d sysfs.Device) []string {
	aliases := []string{d.Modalias}
	for _, in := range d.Interfaces {
		aliases = append(aliases, in.Modalias)
	}
	return change.Without(aliases, "")
}
