// Package modules is the host action that loads, reloads and removes kernel modules.
package modules

import (
	"fmt"
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// Action has the steps that package apply calls, and documents. The other files have their details.
type Action struct {
	host change.Host
	*change.Observation

	// catalog is nil, and wanted is empty, if the rule names no module or its installer is due.
	catalog *catalog
	// wanted are the modules that must be loaded, in load order, and removed are those that must not be.
	wanted  []wantedModule
	removed []string
	// fromDaemon are the modules that the rule names and leaves to its daemon.
	fromDaemon []records.Module

	toUnload []string
	toLoad   []wantedModule
}

// New returns the action for one command.
func New(h change.Host, o *change.Observation) *Action { return &Action{host: h, Observation: o} }

func (a *Action) DeviceNames() []string {
	var names []string
	for _, module := range a.Spec.Modules {
		if module.Device != "" {
			names = append(names, module.Device)
		}
	}
	return names
}

func (a *Action) Observe() error {
	for _, module := range a.EarlierHolding().Modules {
		a.readLive(module.Name)
	}
	if !a.InstallerDue {
		if err := a.observeWanted(); err != nil {
			return err
		}
	}
	if err := a.observeRemoved(); err != nil {
		return err
	}
	if verifiesOnly(a.host, a.Spec) {
		return a.verify()
	}
	return nil
}

// CheckHardware finds nothing, since a driver image may bring a module for any device.
func (a *Action) CheckHardware() error { return nil }

// Hold also plans to unload the modules that are in the way: the removed ones, and those loaded differently.
func (a *Action) Hold(p *change.Plan) error {
	// The daemon loads its own module in place of a removed one, and that is no drift.
	p.Holding.Remove = slices.Clone(a.removed)
	for _, module := range a.fromDaemon {
		p.Holding.Remove = change.Without(p.Holding.Remove, module.Name)
	}
	p.Holding.Modaliases = a.matchedModaliases()
	for _, w := range a.wanted {
		if w.held {
			p.Holding.Modules = append(p.Holding.Modules, w.Module)
		}
	}
	a.toUnload = nil
	if verifiesOnly(a.host, a.Spec) {
		// The host is already as the rule wants it, so nothing can be in the way.
		return nil
	}
	p.Conflicts = append(p.Conflicts, a.conflicts(p.Holding)...)
	if err := a.planRemovals(p); err != nil {
		return err
	}
	err := a.planReloads(p)
	a.ModulesInTheWay = slices.Clone(a.toUnload)
	return err
}

// HoldUnobserved goes by the names that the rule gives, since only the host knows their dependencies and a Device's modules.
func (a *Action) HoldUnobserved(p *change.Plan) error {
	for _, module := range a.Spec.Modules {
		parameters, err := kmod.CleanParameters(module.Parameters)
		if err != nil {
			return err
		}
		if module.Name != "" {
			p.Holding.Modules = append(p.Holding.Modules, records.Module{Name: module.Name, Parameters: parameters})
		}
	}
	mayReplaceAny := len(a.DeviceNames()) > 0 && (a.Spec.Image != "" || a.Spec.Build != nil)
	for _, name := range a.Spec.Remove {
		if _, replaces := p.Holding.Module(name); !replaces && !mayReplaceAny {
			p.Holding.Remove = append(p.Holding.Remove, name)
		}
	}
	p.Conflicts = append(p.Conflicts, a.conflicts(p.Holding)...)
	return nil
}

func (a *Action) PlanRelease(p *change.Plan) {
	switch {
	case p.KeepEarlier || verifiesOnly(a.host, a.Spec):
		a.keepEarlierModules(p)
	case !p.KeepDriver:
		a.planLeftovers(p)
	}
}

// PlanApply reads every module's file too, so that a missing, damaged or untrusted one is found before anything is unloaded.
func (a *Action) PlanApply(*change.Plan) error {
	a.planLoads()
	// Read modprobe.d again, without the files of the rules that were overridden while planning.
	if a.catalog != nil && len(a.OverriddenRules) > 0 {
		config, err := a.readConfig()
		if err != nil {
			return err
		}
		a.catalog.config = config
	}
	for _, w := range a.toLoad {
		_, err := a.catalog.file(w.Name)
		if err != nil && w.required {
			return err
		}
	}
	return a.refusedSignature()
}

func (a *Action) Release(p *change.Plan) error {
	for _, name := range a.toUnload {
		if err := a.unload(name); err != nil {
			return err
		}
	}
	// Forget our loads of the modules that someone else has since unloaded or loaded again.
	for _, module := range p.Holding.Modules {
		if _, ours := a.loadedByUs(module.Name); !ours {
			delete(a.Boot.Loaded, module.Name)
		}
	}
	return nil
}

func (a *Action) Apply(p *change.Plan) error {
	a.recordDaemons()
	for _, w := range a.toLoad {
		err := a.load(w)
		if err != nil && w.required {
			return err
		}
	}
	if drift := a.Drift(p.Holding); drift != "" {
		return fmt.Errorf("after loading, %s; the driver may have overruled the rule, or something else on the host loads it: see the node's kernel log", drift)
	}
	return nil
}

func (a *Action) Drift(holding records.Holding) string {
	for _, name := range holding.Remove {
		if kmod.ReadLive(a.host.Sys, name).Loaded {
			return "the removed module " + name + " is back"
		}
	}
	for _, module := range holding.Modules {
		if drift := moduleDrift(module, kmod.ReadLive(a.host.Sys, module.Name), a.Boot); drift != "" {
			return drift
		}
	}
	return ""
}

func (a *Action) AddedDevice(holding records.Holding) string {
	for _, alias := range a.matchedModaliases() {
		if !slices.Contains(holding.Modaliases, alias) {
			return alias
		}
	}
	return ""
}

// Undo has nothing to clean up after Release.
func (a *Action) Undo() error { return nil }
