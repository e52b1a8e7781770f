package apply

import (
	"fmt"
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/firmware"
	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// firmwareAction copies a driver image's firmware to the host. The files survive a reboot,
// so they are listed in the persistent record and not in the rule's claim.
type firmwareAction struct {
	host Host
	*observation

	toCopy []firmware.File
}

func (a *firmwareAction) observe() error {
	if a.spec.FirmwarePath == "" || a.installerDue {
		return nil
	}
	searchPath, err := firmware.SearchPath(a.host.Sys)
	if err != nil {
		return err
	}
	files, err := firmware.List(a.host.ImageRoot, a.spec.FirmwarePath, a.host.Root, searchPath)
	if err != nil {
		return err
	}
	a.firmwareSearchPath, a.firmwareFiles = searchPath, files
	return nil
}

// claim finds the files of which another rule has installed a different version.
func (a *firmwareAction) claim(p *plan) error {
	held := a.persistent.Firmware
	for _, rule := range otherRules(held, a.spec.Rule) {
		for _, file := range a.firmwareFiles {
			if file.Same || !slices.Contains(held[rule], file.Path) {
				continue
			}
			p.conflicts = append(p.conflicts, conflict{
				rule: rule, reason: "has another " + file.Path, kind: withFirmware,
				drop: func() { held[rule] = without(held[rule], file.Path) },
			})
		}
	}
	return nil
}

// planRelease and release do nothing: deleting a file disturbs no running driver, so apply and undo do that.
func (a *firmwareAction) planRelease(*plan)   {}
func (a *firmwareAction) release(*plan) error { return nil }

func (a *firmwareAction) planApply(p *plan) error {
	for _, file := range a.firmwareFiles {
		if file.Same {
			continue
		}
		a.toCopy = append(a.toCopy, file)
		if file.Exists && !slices.Contains(a.persistent.Firmware[a.spec.Rule], file.Path) {
			p.displaces("the host's firmware %s must be replaced", file.Path)
		}
	}
	return nil
}

// apply copies the image's firmware, and deletes the files that only the rule's earlier images had.
func (a *firmwareAction) apply(*plan) error {
	// In this case the container may have the host's root read-only.
	if a.spec.FirmwarePath == "" && !a.hasSlot {
		return nil
	}
	var held []string
	for _, file := range a.firmwareFiles {
		// A file that the host already had is not recorded, so that hwrules never deletes it.
		if !file.Same || a.heldByAnyRule(file.Path) {
			held = append(held, file.Path)
		}
	}
	if err := a.setHeldFiles(held); err != nil {
		return err
	}
	for _, file := range a.toCopy {
		if err := file.Copy(a.host.Root); err != nil {
			return err
		}
	}
	if len(a.firmwareFiles) > 0 && a.firmwareSearchPath == "" {
		if err := a.host.Kernel.Write(firmware.SearchPathFile(a.host.Sys), firmware.OwnDir); err != nil {
			return fmt.Errorf("setting the firmware search path: %w", err)
		}
	}
	return nil
}

// drift finds nothing, because the watcher's container sees only sysfs and not the host's files.
func (a *firmwareAction) drift(records.Claim) string { return "" }

func (a *firmwareAction) undo() error {
	if !a.spec.Task.Unload {
		return nil
	}
	return a.setHeldFiles(nil)
}

// setHeldFiles records the rule's files, and deletes those of its earlier files that no rule holds any more.
func (a *firmwareAction) setHeldFiles(held []string) error {
	rule := a.spec.Rule
	before := a.persistent.Firmware[rule]
	if len(held) == 0 {
		delete(a.persistent.Firmware, rule)
	} else {
		a.persistent.Firmware[rule] = held
	}
	for _, file := range before {
		if a.heldByAnyRule(file) {
			continue
		}
		if err := firmware.Remove(a.host.Root, file); err != nil {
			return err
		}
	}
	if len(before) > 0 && len(a.persistent.Firmware) == 0 {
		if err := a.clearSearchPath(); err != nil {
			return err
		}
	}
	return a.host.Records.SavePersistent(a.persistent)
}

// clearSearchPath resets the kernel's search path, if it is known to be the one that hwrules sets.
func (a *firmwareAction) clearSearchPath() error {
	path, err := firmware.SearchPath(a.host.Sys)
	if err != nil || path != firmware.OwnDir {
		return nil
	}
	// Write a NUL: an empty write never reaches the kernel, and older kernels would keep a newline as the path.
	if err := a.host.Kernel.Write(firmware.SearchPathFile(a.host.Sys), "\x00"); err != nil {
		return fmt.Errorf("clearing the firmware search path: %w", err)
	}
	return nil
}

func (a *firmwareAction) heldByAnyRule(file string) bool {
	for _, files := range a.persistent.Firmware {
		if slices.Contains(files, file) {
			return true
		}
	}
	return false
}
