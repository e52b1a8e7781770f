package apply

import (
	"fmt"
	"slices"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/firmware"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/apply/vfio"
)

// plan is what a command would do, and what stands in its way.
type plan struct {
	claim records.Claim

	// The steps, in order.
	release []string
	unload  []string
	copy    []firmware.File
	load    []wanted
	bind    []sysfs.Device

	// displaced says what the steps take from whoever may be using it.
	displaced []string
	conflicts []conflict
	// busy is the first module that cannot be unloaded, and reloading says that a reboot would get round it.
	busy      error
	reloading bool
}

func (p *plan) displaces(format string, args ...any) {
	p.displaced = append(p.displaced, fmt.Sprintf(format, args...))
}

// decide plans the way from the facts to the rule's host state. With tidy it also gives back what the same state no longer needs.
func decide(f *facts, tidy bool) (*plan, error) {
	p := &plan{claim: records.Claim{
		HostState: f.spec.HostState, Remove: f.remove, Modaliases: f.modaliases, Addresses: addresses(f.selected),
	}}
	for _, w := range f.want {
		if w.claimed {
			p.claim.Modules = append(p.claim.Modules, w.Module)
		}
	}
	p.conflicts = conflicts(f, p.claim)

	if err := p.planRemovals(f); err != nil {
		return nil, err
	}
	if err := p.planReloads(f); err != nil {
		return nil, err
	}
	if tidy || f.earlier().HostState != f.spec.HostState {
		p.planRelease(f)
		p.planLeftovers(f)
	} else {
		p.keepEarlier(f)
	}
	if f.installerDue {
		if f.boot.Installed[f.spec.Rule] != "" {
			p.displaces("another version's installer has run in this boot")
		}
		return p, nil
	}
	p.planFirmware(f)
	p.planLoads(f)
	for _, d := range f.selected {
		if d.Driver != vfio.Driver {
			p.bind = append(p.bind, d)
		}
		if d.Driver != vfio.Driver && d.Driver != "" {
			p.displaces("%s must be taken from %s", d.Address, d.Driver)
		}
	}
	return p, nil
}

// planRelease gives back the functions that hwrules bound for the rule, and that it no longer claims.
func (p *plan) planRelease(f *facts) {
	for _, address := range f.earlier().Addresses {
		_, bound := f.boot.Bound[address]
		if _, present := f.drivers[address]; bound && present && !slices.Contains(p.claim.Addresses, address) {
			p.release = append(p.release, address)
			p.displaces("%s must be released from %s", address, vfio.Driver)
		}
	}
}

// keepEarlier goes on holding what an unplugged device or an edited Device left behind, so that neither drains a node.
func (p *plan) keepEarlier(f *facts) {
	for _, module := range f.earlier().Modules {
		if _, claimed := p.claim.Module(module.Name); !claimed && f.live[module.Name].Loaded {
			p.claim.Modules = append(p.claim.Modules, records.Module{Name: module.Name, Dependency: true})
		}
	}
	for _, address := range f.earlier().Addresses {
		if f.drivers[address] == vfio.Driver && !slices.Contains(p.claim.Addresses, address) {
			p.claim.Addresses = append(p.claim.Addresses, address)
		}
	}
}

func (p *plan) planFirmware(f *facts) {
	for _, file := range f.firmware {
		if file.Same {
			continue
		}
		p.copy = append(p.copy, file)
		if file.Exists && !slices.Contains(f.lasting.Firmware[f.spec.Rule], file.Path) {
			p.displaces("the host's firmware %s must be replaced", file.Path)
		}
	}
}

// granted reports whether an earlier slot covers what the plan displaces.
func (p *plan) granted(f *facts) bool {
	grant := f.lasting.Grants[f.spec.Rule]
	return grant.HostState == f.spec.HostState && len(p.release) == 0 && !slices.ContainsFunc(p.bind, func(d sysfs.Device) bool {
		return d.Driver != "" && !slices.Contains(grant.Addresses, d.Address)
	})
}
