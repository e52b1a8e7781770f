package modules

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/firmware"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
)

// planReloads plans to unload each module that is loaded differently from what the rule wants.
// Without the unload, loading it would report success and change nothing.
func (a *Action) planReloads(p *change.Plan) error {
	for _, w := range a.wanted {
		if !w.held || !a.inKernel(w) {
			continue
		}
		reason := a.reloadReason(w)
		if reason == "" {
			continue
		}
		switch {
		case a.LiveModules[w.Name].Loaded:
			p.Displaces("module %s must be reloaded: %s", w.Name, reason)
			a.planUnload(p, w.Name, true)
		case w.Image != "":
			return fmt.Errorf("module %s is built into the kernel, and no image can replace it; map this kernel to no image", w.Name)
		default:
			return fmt.Errorf("module %s is built into the kernel, and %s; set it on the kernel's command line as %s.<parameter>=<value>", w.Name, reason, w.Name)
		}
	}
	return nil
}

// inKernel reports whether a module is loaded or built in.
func (a *Action) inKernel(w wantedModule) bool {
	live := a.LiveModules[w.Name]
	return live.Loaded || live.Builtin || w.Builtin
}

// reloadReason says how a module in the kernel differs from the wanted one, or returns "".
func (a *Action) reloadReason(w wantedModule) string {
	loaded, _ := a.loadedByUs(w.Name)
	if w.Pinned() && loaded.Image != w.Image {
		if w.Image == "" {
			return "it is not the host's own"
		}
		return "it is not from " + w.Image
	}
	if !w.Dependency && a.missedFirmware(w.Name) {
		return "it was loaded before its firmware was in place"
	}
	if reason := a.wrongParameter(w); reason != "" {
		return reason
	}
	earlier, _ := a.EarlierHolding().Module(w.Name)
	for _, key := range slices.Sorted(maps.Keys(earlier.Parameters)) {
		_, wasSet := loaded.Parameters[key]
		_, stillWanted := w.Parameters[key]
		if wasSet && !stillWanted && len(a.Boot.Holders(w.Name, a.Spec.Rule)) == 0 {
			return key + " is no longer set"
		}
	}
	return ""
}

// wrongParameter describes the first parameter that a module in the kernel is not known to have, or returns "".
func (a *Action) wrongParameter(w wantedModule) string {
	for _, key := range slices.Sorted(maps.Keys(w.Parameters)) {
		value, known := a.currentParameter(w.Name, key)
		if !known {
			return fmt.Sprintf("nothing shows that %s is %q", key, w.Parameters[key])
		}
		if !kmod.Shows(value, w.Parameters[key]) {
			return fmt.Sprintf("%s is %q, not %q", key, value, w.Parameters[key])
		}
	}
	return ""
}

// missedFirmware reports whether a module may have been loaded before its firmware could be found.
// A driver asks for firmware when it probes a device, and does not ask again.
func (a *Action) missedFirmware(name string) bool {
	if len(a.FirmwareFiles) == 0 || !a.LiveModules[name].Loaded {
		return false
	}
	outdated := func(file firmware.File) bool { return !file.IsInPlace() }
	if a.FirmwareSearchPath == "" || slices.ContainsFunc(a.FirmwareFiles, outdated) {
		return true
	}
	// All is in place now. But a reboot keeps the files and resets the search path,
	// so another rule may have set the path only after udev loaded the module.
	_, setAtBoot := a.catalog.config.FromCommandLine("firmware_class", "path")
	_, ours := a.loadedByUs(name)
	return a.FirmwareSearchPath == firmware.OwnDir && !setAtBoot && !ours && !a.SameHostState()
}

// currentParameter returns a parameter's value from sysfs. If sysfs hides it, other evidence must show the value.
// A file in modprobe.d is none: the module may have come from an initramfs, which has its own copy of that directory.
func (a *Action) currentParameter(module, key string) (value string, known bool) {
	if value, shown := a.LiveModules[module].Parameters[key]; shown {
		return value, true
	}
	if loaded, ours := a.loadedByUs(module); ours {
		value, set := loaded.Parameters[key]
		return value, set
	}
	if value, shown := kmod.FromProc(a.host.Proc, module, key); shown {
		return value, true
	}
	// modprobe reads the command line wherever it runs.
	if value, set := a.catalog.config.FromCommandLine(fileName(a.Observation, module), key); set {
		return value, true
	}
	// Earlier releases took the rule's file in modprobe.d as evidence. What one of them has accepted stands until the next boot,
	// so that upgrading hwrules reloads nothing.
	_, onceOurs := a.Boot.Loaded[module]
	accepted, _ := a.EarlierHolding().Module(module)
	value, set := accepted.Parameters[key]
	return value, set && a.Spec.Persist && a.SameHostState() && a.EarlierHolding().Applied && !onceOurs
}

// restoresSharedModule reports whether reloading a module only restores what this rule already shared with another.
func (a *Action) restoresSharedModule(otherRule, name string) bool {
	w, wanted := a.findWanted(name)
	_, heldEarlier := a.EarlierHolding().Module(name)
	theirs, _ := a.Boot.Holdings[otherRule].Module(name)
	// This pod cannot load a build that is only in the other rule's image.
	canLoadTheirs := theirs.Image == "" || theirs.Image == w.Image
	return wanted && heldEarlier && a.SameHostState() && canLoadTheirs
}
