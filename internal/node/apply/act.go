package apply

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"syscall"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// carryOut takes a plan's steps. It saves the record around each, so that a run that is killed can be undone.
func (h Host) carryOut(f *facts, p *plan, slot bool) error {
	rule := f.spec.Rule
	f.boot.Change(rule, func(c *records.Claim) { c.Applied = false })
	if err := h.Records.SaveBoot(f.boot); err != nil {
		return err
	}
	// First, so that udev uses the new parameters should it load the module in between.
	if err := h.persist(f, p, slot); err != nil {
		return err
	}
	if err := h.giveBack(f, p); err != nil {
		return err
	}
	f.boot.Claims[rule] = p.claim
	for _, module := range p.claim.Modules {
		if _, owned := f.owned(module.Name); !owned {
			delete(f.boot.Loaded, module.Name)
		}
	}
	if err := h.Records.SaveBoot(f.boot); err != nil || f.installerDue {
		return err
	}

	if err := h.placeFirmware(f, p, slot); err != nil {
		return err
	}
	for _, w := range p.load {
		if err := h.load(f, w); err != nil && w.required {
			return err
		}
	}
	if drift := h.modulesDrift(p.claim, f.boot); drift != "" {
		return fmt.Errorf("after loading, %s; the driver may have overruled the rule, or something else on the host loads it: see the node's kernel log", drift)
	}
	if err := h.bind(f, p.bind); err != nil {
		return err
	}
	f.boot.Change(rule, func(c *records.Claim) { c.Applied = true })
	return h.Records.SaveBoot(f.boot)
}

// giveBack takes the steps that release and unload.
func (h Host) giveBack(f *facts, p *plan) error {
	for _, address := range p.release {
		if err := h.release(f.boot, address); err != nil {
			return err
		}
	}
	for _, name := range p.unload {
		slog.Info("unloading", "module", name)
		_, reloading := f.wanted(name)
		switch err := h.Kernel.Unload(name); {
		case errors.Is(err, syscall.EAGAIN):
			return &busyError{errInUse(name), reloading}
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return &busyError{fmt.Errorf("the kernel will not unload module %s: %w; only a reboot removes it", name, err), reloading}
		}
		delete(f.boot.Loaded, name)
		if err := h.Records.SaveBoot(f.boot); err != nil {
			return err
		}
	}
	return nil
}

func (h Host) load(f *facts, w wanted) error {
	file, err := f.catalog.file(w.Name)
	if err != nil {
		return err
	}
	arguments := f.catalog.config.Arguments(w.Name, w.Parameters)
	slog.Info("loading", "module", w.Name, "arguments", arguments)
	switch err := h.Kernel.Load(file, arguments); {
	case errors.Is(err, fs.ErrExist):
		// udev was quicker. It is not hwrules' then, and verifying tells whether it will do.
		return nil
	case err != nil:
		return kmod.ExplainLoad(err, file, arguments, h.Release)
	}
	f.boot.Loaded[w.Name] = records.Loaded{Inode: kmod.Look(h.Sys, w.Name).Inode, Image: w.Image, Parameters: w.Parameters}
	return h.Records.SaveBoot(f.boot)
}

// bind moves every function to vfio-pci, or none.
func (h Host) bind(f *facts, devices []sysfs.Device) error {
	for i, d := range devices {
		slog.Info("binding to vfio-pci", "address", d.Address, "from", d.Driver)
		if _, again := f.boot.Bound[d.Address]; !again || d.Driver != "" {
			f.boot.Bound[d.Address] = d.Driver
		}
		err := h.Records.SaveBoot(f.boot)
		if err == nil {
			err = h.pci().Bind(d.Address)
		}
		if err == nil {
			continue
		}
		for _, done := range slices.Backward(devices[:i+1]) {
			if failure := h.release(f.boot, done.Address); failure != nil {
				err = fmt.Errorf("%w; and rolling back: %w", err, failure)
			}
		}
		return err
	}
	return nil
}

func (h Host) release(boot *records.Boot, address string) error {
	slog.Info("releasing from vfio-pci", "address", address)
	if err := h.pci().Release(address, boot.Bound[address]); err != nil {
		return err
	}
	delete(boot.Bound, address)
	return h.Records.SaveBoot(boot)
}
