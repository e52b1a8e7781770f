package apply

import (
	"time"

	"github.com/hwrules/hwrules/internal/node/apply/firmware"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/apply/vfio"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// observe reads the records and what they speak of.
func (h Host) observe(spec protocol.Spec, boot *records.Boot) (*facts, error) {
	lasting, err := h.Records.Lasting()
	if err != nil {
		return nil, err
	}
	f := &facts{spec: spec, boot: boot, lasting: lasting, live: map[string]kmod.Live{}, drivers: map[string]string{}}
	for _, module := range f.earlier().Modules {
		h.look(f, module.Name)
	}
	for _, address := range f.earlier().Addresses {
		if driver, present := h.pci().DriverOf(address); present {
			f.drivers[address] = driver
		}
	}
	return f, nil
}

// observeWants adds what the rule asks for. It fails on what no slot could mend.
func (h Host) observeWants(f *facts) (err error) {
	spec := f.spec
	f.installerDue = spec.Installer && f.boot.Installed[spec.Rule] != spec.HostState
	if f.hardware, err = h.scan(spec); err != nil {
		return err
	}
	if spec.VFIO != nil {
		if f.selected, err = vfio.Select(f.all, f.matched[spec.VFIO.Device], spec.VFIO.AllowBootDisplay); err != nil {
			return err
		}
	}
	if !f.installerDue {
		if err := h.observeModules(f); err != nil {
			return err
		}
		if err := h.observeFirmware(f); err != nil {
			return err
		}
	}
	for _, name := range spec.Remove {
		if err := kmod.CheckName(name); err != nil {
			return err
		}
		// A module that is both removed and loaded is an in-tree one to be replaced, which loading sees to.
		if w, _ := f.wanted(kmod.Name(name)); !w.required {
			f.remove = append(f.remove, kmod.Name(name))
			h.look(f, kmod.Name(name))
		}
	}
	return nil
}

func (h Host) observeModules(f *facts) error {
	needsVFIO := len(f.selected) > 0 && !h.pci().Has(vfio.Driver)
	if len(f.spec.Modules) == 0 && !needsVFIO {
		return nil
	}
	config, err := h.readConfig(f)
	if err != nil {
		return err
	}
	if f.catalog, err = h.readCatalog(f.spec, config); err != nil {
		return err
	}
	c := closure{catalog: f.catalog, image: f.spec.Image}
	if c.named, err = h.named(f.spec, f.catalog, f.matched); err != nil {
		return err
	}
	for _, module := range c.named {
		if err := c.add(module.Name, true); err != nil {
			return err
		}
	}
	if needsVFIO {
		if err := c.add(vfio.Module, false); err != nil {
			return err
		}
	}
	f.want = c.list
	for _, w := range f.want {
		h.awaitInit(w.Name)
		delete(f.live, w.Name)
		h.look(f, w.Name)
	}
	return nil
}

// awaitInit gives a module that udev is still loading some time. One that hangs then fails verification.
func (h Host) awaitInit(name string) {
	for looks := 0; looks < 15 && kmod.Look(h.Sys, name).Coming; looks++ {
		time.Sleep(h.Interval)
	}
}

// readConfig leaves out the persisted files that are about to change.
func (h Host) readConfig(f *facts) (*kmod.Config, error) {
	ignored := []string{kmod.PersistedName(f.spec.Rule)}
	for _, rule := range f.ousted {
		ignored = append(ignored, kmod.PersistedName(rule))
	}
	return kmod.ReadConfig(h.Root, h.CommandLine, ignored...)
}

func (h Host) observeFirmware(f *facts) (err error) {
	if f.spec.FirmwarePath == "" {
		return nil
	}
	if f.searchPath, err = firmware.SearchPath(h.Sys); err != nil {
		return err
	}
	f.firmware, err = firmware.List(h.ImageRoot, f.spec.FirmwarePath, h.Root, f.searchPath)
	return err
}

// look notes a module, and those that would have to go before it.
func (h Host) look(f *facts, name string) {
	if _, done := f.live[name]; !done {
		f.live[name] = kmod.Look(h.Sys, name)
		for _, holder := range f.live[name].Holders {
			h.look(f, holder)
		}
	}
}
