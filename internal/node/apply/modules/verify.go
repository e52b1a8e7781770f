package modules

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/vfio"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// verifiesOnly reports whether a rule leaves loading to the host: it says so, or its pod is not able to load.
func verifiesOnly(h change.Host, spec protocol.Spec) bool { return spec.VerifyOnly || h.LacksSysModule }

// hostsChoice narrows the modules that could take a device to those that the host has in its kernel, since any of them will do.
// If it has none, all of them stay, to be reported as missing.
func (c *catalog) hostsChoice(d sysfs.Device, modules []string) []string {
	chosen := slices.DeleteFunc(slices.Clone(modules), func(name string) bool { return !kmod.ReadLive(c.sys, name).Loaded })
	// modules.alias does not list a built-in driver. pci-stub and vfio take any device, and drive none.
	for _, driver := range driversOf(d) {
		if name := kmod.Name(driver); c.host.Builtin(name) && name != "pci_stub" && !vfio.IsDriver(name) {
			chosen = append(chosen, name)
		}
	}
	if len(chosen) == 0 {
		return modules
	}
	return chosen
}

// verify fails unless the host has the modules as the rule wants them. The error says how to change the host.
func (a *Action) verify() error {
	advice := adviceFor(a.host, a.Spec)
	if missing := slices.DeleteFunc(slices.Clone(a.wanted), a.inKernel); len(missing) > 0 {
		return errors.New(advice.toLoad(missing, a.catalog.has))
	}
	for _, w := range a.wanted {
		if w.Image != "" {
			return fmt.Errorf("module %s cannot be loaded from %s: %s; map this kernel to no image, or set verifyOnly", w.Name, w.Image, advice.why)
		}
		if reason := a.wrongParameter(w); reason != "" {
			return fmt.Errorf("module %s is loaded, but %s; %s", w.Name, reason, advice.toBootWith(kmod.KernelArguments(fileName(a.Observation, w.Name), w.Parameters)))
		}
	}
	for _, name := range a.removed {
		if a.LiveModules[name].Builtin {
			return errBuiltIn(name)
		}
		if a.LiveModules[name].Loaded {
			return fmt.Errorf("module %s is loaded, but the rule removes it; %s", name, advice.toBootWith("module_blacklist="+name))
		}
	}
	return nil
}
