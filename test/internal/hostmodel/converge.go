package hostmodel

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

const (
	vfioPrefix      = "vfio:"
	functionsPrefix = "functions:"
	settingPrefix   = "setting:"
	// anyVariant is that of a module without parameters or an image. Its rule is content with it however it is loaded.
	anyVariant = "map[]"
)

func takesDevices(name string) bool {
	return strings.HasPrefix(name, vfioPrefix) || strings.HasPrefix(name, functionsPrefix) || strings.HasPrefix(name, settingPrefix)
}

func wantedModules(state protocol.State) map[string]string {
	wanted, origin := map[string]string{}, state.Image
	if state.Build != nil {
		origin = state.Build.Key
	}
	for _, module := range state.Modules {
		wanted[cmp.Or(module.Name, module.Device)] = fmt.Sprint(module.Parameters) + origin
	}
	for _, setting := range state.Settings {
		if setting.Disruptive {
			wanted[settingPrefix+setting.Attribute] = setting.Value
		}
	}
	if state.VFIO != nil {
		wanted[vfioPrefix+state.VFIO.Device] = "bound"
	}
	if state.SRIOV != nil {
		wanted[functionsPrefix+state.SRIOV.Device] = fmt.Sprint(state.SRIOV.NumVFs)
	}
	return wanted
}

func liveSettings(state protocol.State) map[string]string {
	live := map[string]string{}
	for _, setting := range state.Settings {
		if !setting.Disruptive {
			live[setting.Attribute] = setting.Value
		}
	}
	return live
}

func (h *Host) hasModule(name, variant string) bool {
	return h.Loaded[name] == variant || (variant == anyVariant && h.Loaded[name] != "")
}

// Has reports whether the host is as a rule has left it.
func (h *Host) Has(spec protocol.Spec) bool {
	for name, variant := range wantedModules(spec.State) {
		if !h.hasModule(name, variant) {
			return false
		}
	}
	hasSettings := len(spec.Settings) == 0 || maps.Equal(h.Settings[spec.Rule], liveSettings(spec.State))
	return hasSettings && h.Applied[spec.Rule].HostState == spec.HostState
}

// converge may displace only with a slot, or to restore what has had one.
func (h *Host) converge(spec protocol.Spec, hasSlot bool) Result {
	switch {
	case spec.Kernel != "" && h.Kernel != "" && spec.Kernel != h.Kernel:
		return outcome(protocol.WrongKernel, "the driver is for another kernel")
	case spec.Build != nil && !h.Kept[spec.Build.Key]:
		return outcome(protocol.NeedsBuild, "the host lacks the build")
	case spec.VFIO != nil && h.RefusesVFIO:
		return outcome(protocol.Failed, "it has virtual functions")
	case spec.VerifyOnly:
		if h.Applied[spec.Rule] = spec.State; !h.Has(spec) {
			return outcome(protocol.Failed, "the host lacks a module")
		}
		return done
	}

	wanted := wantedModules(spec.State)
	if spec.Persist {
		maps.Copy(h.Persisted, wanted)
	}
	replaces := h.replacesOwnState(spec, wanted)
	displaces, busy := replaces, false
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		// A device is on its host driver until it is bound to vfio-pci, and an attribute has its default until it is set.
		if h.hasModule(name, wanted[name]) || (h.Loaded[name] == "" && !strings.HasPrefix(name, vfioPrefix) && !strings.HasPrefix(name, settingPrefix)) {
			continue
		}
		if holder := h.holders[name]; holder != "" && holder != spec.Rule && (!hasSlot || slices.Contains(spec.Task.Incumbents, holder)) {
			conflict := outcome(protocol.NeedsSlot, "another rule has "+name)
			conflict.Holders = []string{holder}
			return conflict
		}
		displaces, busy = true, busy || h.Busy || h.LoadedAtBoot[name] != ""
	}
	restores := h.granted[spec.Rule] == spec.HostState && !replaces && !busy
	switch {
	case displaces && !hasSlot && !restores:
		return outcome(protocol.NeedsSlot, "another driver is in the way")
	case busy && !spec.Persist:
		return outcome(protocol.Failed, "the module is in use")
	case busy:
		return outcome(protocol.NeedsReboot, "the module is in use")
	}
	result := h.load(spec, wanted)
	if result.Displaced = displaces; hasSlot && result.Outcome != protocol.Failed {
		h.granted[spec.Rule] = spec.HostState
	}
	return result
}

// replacesOwnState is false for a card's first virtual functions, and after a state that only verified or had only live settings.
func (h *Host) replacesOwnState(spec protocol.Spec, wanted map[string]string) bool {
	former, applied := h.Applied[spec.Rule]
	if !applied || former.HostState == spec.HostState || former.VerifyOnly || (len(former.Settings) > 0 && len(wantedModules(former)) == 0) {
		return false
	}
	if spec.SRIOV == nil || former.SRIOV != nil {
		return true
	}
	others := maps.Clone(wanted)
	delete(others, functionsPrefix+spec.SRIOV.Device)
	return !maps.Equal(others, wantedModules(former))
}

func (h *Host) load(spec protocol.Spec, wanted map[string]string) Result {
	for name, holder := range h.holders {
		if holder == spec.Rule && wanted[name] == "" {
			if delete(h.holders, name); takesDevices(name) {
				delete(h.Loaded, name)
			}
		}
	}
	badVersion := func(module protocol.Module) bool {
		return h.BadVersion != "" && module.Parameters["version"] == h.BadVersion
	}
	if (h.BadImage != "" && spec.Image == h.BadImage) || slices.ContainsFunc(spec.Modules, badVersion) {
		maps.DeleteFunc(h.Loaded, func(name, _ string) bool { return wanted[name] != "" })
		delete(h.Applied, spec.Rule)
		return outcome(protocol.Failed, "the kernel refuses the modules of "+cmp.Or(spec.Image, spec.Rule))
	}
	for name, variant := range wanted {
		if h.holders[name] = spec.Rule; !h.hasModule(name, variant) {
			h.Loaded[name] = variant
		}
	}
	if h.Applied[spec.Rule] = spec.State; len(spec.Settings) > 0 {
		h.Settings[spec.Rule] = liveSettings(spec.State)
	}
	if spec.Installer && h.installed[spec.Rule] != spec.HostState {
		return outcome(protocol.NeedsInstaller, "the installer has not run in this boot")
	}
	return done
}
