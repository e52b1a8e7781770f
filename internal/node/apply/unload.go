package apply

import (
	"fmt"
	"slices"
	"strings"
)

func (p *plan) planRemovals(f *facts) error {
	for _, name := range f.remove {
		if f.live[name].Builtin {
			return fmt.Errorf("module %s is built into the kernel, and cannot be removed; use another kernel, or initcall_blacklist on its command line", name)
		}
		if f.live[name].Loaded {
			p.displaces("module %s must be removed", name)
			p.planUnload(f, name, false)
		}
	}
	return nil
}

// planLeftovers unloads what hwrules loaded for the rule, and no rule holds any longer.
func (p *plan) planLeftovers(f *facts) {
	for _, module := range slices.Backward(f.earlier().Modules) {
		name, live := module.Name, f.live[module.Name]
		if p.keepsForVFIO(f, name) {
			continue
		}
		_, owned := f.owned(name)
		_, wanted := f.wanted(name)
		leftover := owned && !wanted && len(f.boot.Holders(name, f.spec.Rule)) == 0
		// An installer replaces the module's file, which changes nothing while the old one is loaded, by or for whoever.
		superseded := f.installerDue && f.boot.Installed[f.spec.Rule] != "" && live.Loaded && !module.Dependency
		if !leftover && !superseded {
			continue
		}
		// A dependency that has found other users is theirs now.
		inUse := live.Users > 0 || slices.ContainsFunc(live.Holders, func(holder string) bool { return !slices.Contains(p.unload, holder) })
		if module.Dependency && inUse {
			continue
		}
		p.displaces("module %s must be unloaded", name)
		p.planUnload(f, name, false)
	}
}

// keepsForVFIO reports whether some rule's functions rest on a module.
func (p *plan) keepsForVFIO(f *facts, name string) bool {
	hasFunctions := func(rule string) bool { return len(f.boot.Claims[rule].Addresses) > 0 }
	return f.underVFIO(name) &&
		(len(p.claim.Addresses) > 0 || slices.ContainsFunc(others(f.boot.Claims, f.spec.Rule), hasFunctions))
}

var vfioModules = []string{"vfio", "vfio_iommu_type1", "vfio_pci", "vfio_pci_core", "vfio_virqfd"}

// underVFIO reports whether unloading a module takes vfio-pci away. A bound function holds no reference, so the kernel would allow it.
func (f *facts) underVFIO(name string) bool {
	return slices.Contains(vfioModules, name) || slices.ContainsFunc(f.live[name].Holders, f.underVFIO)
}

// planUnload puts a module after those that use it. Only the rule's own and hwrules' own may go along.
func (p *plan) planUnload(f *facts, name string, reloading bool) {
	if slices.Contains(p.unload, name) {
		return
	}
	live := f.live[name]
	var strangers []string
	for _, holder := range live.Holders {
		_, wanted := f.wanted(holder)
		if _, owned := f.owned(holder); owned || wanted || slices.Contains(f.remove, holder) {
			p.planUnload(f, holder, reloading)
		} else {
			strangers = append(strangers, holder)
		}
	}
	if len(strangers) > 0 {
		p.blocked(reloading, fmt.Errorf("module %s is in use by the modules %s; list them under modules or remove", name, strings.Join(strangers, ", ")))
	}
	if live.Users > 0 {
		p.blocked(reloading, errInUse(name))
	}
	for _, rule := range f.boot.Holders(name, f.spec.Rule) {
		switch {
		case reloading && f.repairs(rule, name):
			// Both claims were met once, and will be again.
		case reloading && f.spec.Persist:
			p.blocked(reloading, fmt.Errorf("module %s is held by rule %s", name, rule))
		default:
			p.conflicts = append(p.conflicts, conflict{rule: rule, module: name, reason: "holds module " + name, passing: true})
		}
	}
	p.unload = append(p.unload, name)
}

func (p *plan) blocked(reloading bool, err error) {
	// What a reboot cannot mend matters more.
	if p.busy == nil || p.reloading && !reloading {
		p.busy, p.reloading = err, reloading
	}
}

func errInUse(name string) error {
	return fmt.Errorf("module %s is in use by a process, a mount or a device; stop what has it open, or have it evicted with rollout.drain or rollout.resources", name)
}
