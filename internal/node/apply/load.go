package apply

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/firmware"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
)

// planReloads unloads what is loaded in another way than wanted. Loading it again would succeed, and change nothing.
func (p *plan) planReloads(f *facts) error {
	for _, w := range f.want {
		live := f.live[w.Name]
		if !w.claimed || !live.Loaded && !live.Builtin && !w.Builtin {
			continue
		}
		reason := f.difference(w)
		switch {
		case reason == "":
		case live.Loaded:
			p.displaces("module %s must be reloaded: %s", w.Name, reason)
			p.planUnload(f, w.Name, true)
		case w.Image != "":
			return fmt.Errorf("module %s is built into the kernel, and no image can replace it; map this kernel to no image", w.Name)
		default:
			return fmt.Errorf("module %s is built into the kernel, and %s; set it on the kernel's command line as %s.<parameter>=<value>", w.Name, reason, w.Name)
		}
	}
	return nil
}

// difference says how a present module differs from the wanted one, or gives "".
func (f *facts) difference(w wanted) string {
	loaded, _ := f.owned(w.Name)
	if w.Pinned() && loaded.Image != w.Image {
		if w.Image == "" {
			return "it is not the host's own"
		}
		return "it is not from " + w.Image
	}
	if !w.Dependency && f.missedFirmware(w.Name) {
		return "it was loaded before its firmware was in place"
	}
	for _, key := range slices.Sorted(maps.Keys(w.Parameters)) {
		switch value, known := f.effective(w.Name, key); {
		case !known:
			return fmt.Sprintf("nothing shows that %s is %q", key, w.Parameters[key])
		case !kmod.Shows(value, w.Parameters[key]):
			return fmt.Sprintf("%s is %q, not %q", key, value, w.Parameters[key])
		}
	}
	earlier, _ := f.earlier().Module(w.Name)
	for _, key := range slices.Sorted(maps.Keys(earlier.Parameters)) {
		_, set := loaded.Parameters[key]
		if _, kept := w.Parameters[key]; set && !kept && len(f.boot.Holders(w.Name, f.spec.Rule)) == 0 {
			return key + " is no longer set"
		}
	}
	return ""
}

// missedFirmware reports whether a module may have been loaded too early. A driver asks as it probes, and does not ask again.
func (f *facts) missedFirmware(name string) bool {
	switch {
	case len(f.firmware) == 0 || !f.live[name].Loaded:
		return false
	case f.searchPath == "" || slices.ContainsFunc(f.firmware, func(file firmware.File) bool { return !file.Same }):
		return true
	}
	// The files outlast a boot and the search path does not, so another rule may have set it after udev loaded the module.
	_, sinceBoot := f.catalog.config.Booted("firmware_class", "path")
	_, owned := f.owned(name)
	return f.searchPath == firmware.OwnDir && !sinceBoot && !owned && f.earlier().HostState != f.spec.HostState
}

// effective returns a parameter's value from sysfs, or for one that sysfs hides, from how the module was loaded.
func (f *facts) effective(module, key string) (string, bool) {
	if value, shown := f.live[module].Parameters[key]; shown {
		return value, true
	}
	if loaded, owned := f.owned(module); owned {
		value, set := loaded.Parameters[key]
		return value, set
	}
	if value, set := f.catalog.config.Booted(module, key); set {
		return value, true
	}
	persisted := f.lasting.Persisted[f.spec.Rule]
	value, set := persisted.Parameters[module][key]
	return value, set && persisted.BootID != f.boot.BootID
}

// repairs reports whether reloading a module only restores what the rule already shared with another.
func (f *facts) repairs(other, name string) bool {
	w, wanted := f.wanted(name)
	theirs, _ := f.boot.Claims[other].Module(name)
	_, shared := f.earlier().Module(name)
	// Only the other rule's own pod can load its image's build.
	return wanted && shared && f.earlier().HostState == f.spec.HostState && (theirs.Image == "" || theirs.Image == w.Image)
}

func (p *plan) planLoads(f *facts) {
	missing := func(name string) bool {
		w, _ := f.wanted(name)
		return slices.Contains(p.unload, name) || !f.live[name].Loaded && !f.live[name].Builtin && !w.Builtin
	}
	removed := slices.Clone(f.remove)
	for _, rule := range others(f.boot.Claims, f.spec.Rule) {
		removed = append(removed, f.boot.Claims[rule].Remove...)
	}
	for _, w := range f.want {
		needed := slices.Contains(p.unload, w.Name) || slices.ContainsFunc(w.roots, missing)
		if !missing(w.Name) || !needed || !w.required && slices.Contains(removed, w.Name) {
			continue
		}
		// A shared module is loaded so that every holder's claim is met.
		parameters := map[string]string{}
		for _, rule := range f.boot.Holders(w.Name, f.spec.Rule) {
			theirs, _ := f.boot.Claims[rule].Module(w.Name)
			maps.Copy(parameters, theirs.Parameters)
		}
		maps.Copy(parameters, w.Parameters)
		w.Parameters = parameters
		p.load = append(p.load, w)
	}
}
