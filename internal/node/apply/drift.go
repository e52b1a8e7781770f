package apply

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/apply/vfio"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// drift says how the host differs from what was applied for a rule, or gives "".
func (h Host) drift(spec protocol.Spec, boot *records.Boot) (string, error) {
	claim := boot.Claims[spec.Rule]
	if claim.HostState != spec.HostState || !claim.Applied {
		return "the host has no record of this state in this boot", nil
	}
	if drift := h.modulesDrift(claim, boot); drift != "" {
		return drift, nil
	}
	for _, address := range claim.Addresses {
		if driver, present := h.pci().DriverOf(address); present && driver != vfio.Driver {
			return fmt.Sprintf("%s has %s in place of %s", address, cmp.Or(driver, "no driver"), vfio.Driver), nil
		}
	}

	found, err := h.scan(spec)
	if err != nil {
		return "", err
	}
	for _, alias := range found.modaliases {
		if !slices.Contains(claim.Modaliases, alias) {
			return "a matching device was added: " + alias, nil
		}
	}
	if spec.VFIO != nil {
		for _, d := range vfio.Endpoints(found.matched[spec.VFIO.Device]) {
			if !slices.Contains(claim.Addresses, d.Address) {
				return "a matching device was added: " + d.Address, nil
			}
		}
	}
	return "", nil
}

func (h Host) modulesDrift(claim records.Claim, boot *records.Boot) string {
	for _, name := range claim.Remove {
		if kmod.Look(h.Sys, name).Loaded {
			return "the removed module " + name + " is back"
		}
	}
	for _, module := range claim.Modules {
		if drift := moduleDrift(module, kmod.Look(h.Sys, module.Name), boot); drift != "" {
			return drift
		}
	}
	return ""
}

func moduleDrift(module records.Module, live kmod.Live, boot *records.Boot) string {
	// A dependency cannot leave before the module that needs it.
	if module.Dependency {
		return ""
	}
	if !live.Loaded && !live.Builtin && !module.Builtin {
		return "module " + module.Name + " is not loaded"
	}
	if live.Coming {
		return "module " + module.Name + " has not finished initialising"
	}
	loaded, recorded := boot.Loaded[module.Name]
	replaced := recorded && loaded.Inode != live.Inode
	if module.Image != "" && (replaced || loaded.Image != module.Image) {
		return "module " + module.Name + " is not the one from " + module.Image
	}
	for _, key := range slices.Sorted(maps.Keys(module.Parameters)) {
		value, shown := live.Parameters[key]
		if shown && !kmod.Shows(value, module.Parameters[key]) {
			return fmt.Sprintf("module %s has %s=%q, not %q", module.Name, key, value, module.Parameters[key])
		}
		if !shown && replaced {
			return fmt.Sprintf("module %s was loaded anew, and does not show %s", module.Name, key)
		}
	}
	return ""
}
