package apply

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/firmware"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// persist brings the host's modprobe.d in line. Without Persist or a slot the container may not write there.
func (h Host) persist(f *facts, p *plan, slot bool) error {
	if !f.spec.Persist && !slot {
		return nil
	}
	for _, rule := range f.ousted {
		if err := kmod.Persist(h.Root, rule, nil); err != nil {
			return err
		}
	}
	parameters := map[string]map[string]string{}
	for _, module := range p.claim.Modules {
		if f.spec.Persist && len(module.Parameters) > 0 {
			parameters[module.Name] = module.Parameters
		}
	}
	if f.spec.Persist && f.installerDue {
		// The modules are not known yet, so the file stays as it is.
		return h.Records.SaveLasting(f.lasting)
	}
	return h.writePersisted(f, parameters)
}

func (h Host) writePersisted(f *facts, parameters map[string]map[string]string) error {
	rule := f.spec.Rule
	if err := kmod.Persist(h.Root, rule, parameters); err != nil {
		return err
	}
	if len(parameters) == 0 {
		delete(f.lasting.Persisted, rule)
	} else if !maps.EqualFunc(parameters, f.lasting.Persisted[rule].Parameters, maps.Equal) {
		f.lasting.Persisted[rule] = records.Persisted{BootID: f.boot.BootID, Parameters: parameters}
	}
	return h.Records.SaveLasting(f.lasting)
}

// placeFirmware copies the image's firmware, and removes what the rule's earlier images brought and this one lacks.
func (h Host) placeFirmware(f *facts, p *plan, slot bool) error {
	if f.spec.FirmwarePath == "" && !slot {
		return nil
	}
	var held []string
	for _, file := range f.firmware {
		// A file that the host had already is not hwrules' to remove.
		if !file.Same || len(firmwareHolders(f.lasting, file.Path)) > 0 {
			held = append(held, file.Path)
		}
	}
	if err := h.holdFirmware(f, held); err != nil {
		return err
	}
	for _, file := range p.copy {
		if err := file.Copy(h.Root); err != nil {
			return err
		}
	}
	if len(f.firmware) > 0 && f.searchPath == "" {
		if err := h.Kernel.Write(firmware.SearchPathFile(h.Sys), firmware.OwnDir); err != nil {
			return fmt.Errorf("setting the firmware search path: %w", err)
		}
	}
	return nil
}

// holdFirmware records the rule's files, and removes those of which it was the last holder.
func (h Host) holdFirmware(f *facts, held []string) error {
	rule := f.spec.Rule
	before := f.lasting.Firmware[rule]
	if f.lasting.Firmware[rule] = held; len(held) == 0 {
		delete(f.lasting.Firmware, rule)
	}
	for _, file := range before {
		if len(firmwareHolders(f.lasting, file)) == 0 {
			if err := firmware.Remove(h.Root, file); err != nil {
				return err
			}
		}
	}
	if len(before) > 0 && len(f.lasting.Firmware) == 0 {
		if path, err := firmware.SearchPath(h.Sys); err == nil && path == firmware.OwnDir {
			// An empty write never reaches the kernel, and older ones would keep a newline.
			if err := h.Kernel.Write(firmware.SearchPathFile(h.Sys), "\x00"); err != nil {
				return fmt.Errorf("clearing the firmware search path: %w", err)
			}
		}
	}
	return h.Records.SaveLasting(f.lasting)
}

func firmwareHolders(lasting *records.Lasting, file string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(lasting.Firmware)), func(rule string) bool {
		return !slices.Contains(lasting.Firmware[rule], file)
	})
}
