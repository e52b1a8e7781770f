package modules

import (
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// planLoads picks the wanted modules that will be missing after the planned unloads.
func (a *Action) planLoads() {
	removedByAnyRule := slices.Clone(a.removed)
	for _, rule := range change.OtherRules(a.Boot.Holdings, a.Spec.Rule) {
		removedByAnyRule = append(removedByAnyRule, a.Boot.Holdings[rule].Remove...)
	}
	for _, w := range a.wanted {
		if !a.willBeMissing(w.Name) {
			continue
		}
		// Like modprobe, add no dependencies to a module that is already there.
		if !slices.Contains(a.toUnload, w.Name) && !slices.ContainsFunc(w.roots, a.willBeMissing) {
			continue
		}
		if !w.required && slices.Contains(removedByAnyRule, w.Name) {
			continue
		}
		w.Parameters = a.mergedParameters(w)
		a.toLoad = append(a.toLoad, w)
	}
}

// willBeMissing reports whether a wanted module is absent, or is about to be unloaded.
func (a *Action) willBeMissing(name string) bool {
	w, _ := a.findWanted(name)
	return slices.Contains(a.toUnload, name) || !a.inKernel(w)
}

// mergedParameters adds the parameters of the other rules that hold a module, so that one load satisfies all of them.
func (a *Action) mergedParameters(w wantedModule) map[string]string {
	parameters := map[string]string{}
	for _, rule := range a.Boot.Holders(w.Name, a.Spec.Rule) {
		theirs, _ := a.Boot.Holdings[rule].Module(w.Name)
		maps.Copy(parameters, theirs.Parameters)
	}
	maps.Copy(parameters, w.Parameters)
	return parameters
}

// load inserts a module, and records that hwrules did so.
func (a *Action) load(w wantedModule) error {
	file, err := a.catalog.file(w.Name)
	if err != nil {
		return err
	}
	arguments := a.catalog.config.Arguments(a.catalog.configNames(w.Name), w.Parameters)
	slog.Info("loading", "module", w.Name, "arguments", arguments)
	err = a.host.Kernel.Load(file, arguments)
	if errors.Is(err, fs.ErrExist) {
		// udev loaded it first, so it is not recorded as ours. Verification shows whether it is as the rule wants.
		return nil
	}
	if err != nil {
		return kmod.ExplainLoad(err, file, arguments, a.host.Release)
	}
	a.Boot.Loaded[w.Name] = records.Loaded{Inode: kmod.ReadLive(a.host.Sys, w.Name).Inode, Image: w.Image, Parameters: w.Parameters}
	return a.host.Records.SaveBoot(a.Boot)
}
