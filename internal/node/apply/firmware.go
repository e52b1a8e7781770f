package apply

import (
	"fmt"
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/firmware"
	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// firmwareAction copies a driver image's firmware to the host. The files survive a reboot,
// so they are listed in the persistent record and not in the rule's holding.
type firmwareAction struct {
	host Host
	*change.Observation

	toCopy []firmware.File
}

func (a *firmwareAction) Observe() error {
	if a.Spec.FirmwarePath == "" || a.InstallerDue {
		return nil
	}
	searchPath, err := firmware.SearchPath(a.host.Sys)
	if err != nil {
		return err
	}
	files, err := firmware.List(a.host.ImageRoot, a.Spec.FirmwarePath, a.host.Root, searchPath)
	if err != nil {
		return err
	}
	a.FirmwareSearchPath, a.FirmwareFiles = searchPath, files
	return nil
}

// Hold finds the files of which another rule has installed a different version.
func (a *firmwareAction) Hold(p *change.Plan) error {
	held := a.Persistent.Firmware
	for _, rule := range change.OtherRules(held, a.Spec.Rule) {
		for _, file := range a.FirmwareFiles {
			if file.IsInPlace() || !slices.Contains(held[rule], file.Path) {
				continue
			}
			p.Conflicts = append(p.Conflicts, change.Conflict{
				Rule: rule, Reason: "has another " + file.Path, Kind: change.WithFirmware,
				Drop: func() { held[rule] = change.Without(held[rule], file.Path) },
			})
		}
	}
	return nil
}

// PlanRelease and Release do nothing: deleting a file disturbs no running driver, so Apply and Undo do that.
func (a *firmwareAction) PlanRelease(*change.Plan)   {}
func (a *firmwareAction) Release(*change.Plan) error { return nil }

func (a *firmwareAction) PlanApply(p *change.Plan) error {
	for _, file := range a.FirmwareFiles {
		if file.IsInPlace() {
			continue
		}
		a.toCopy = append(a.toCopy, file)
		if file.HostSum != "" && !slices.Contains(a.Persistent.Firmware[a.Spec.Rule], file.Path) {
			p.Displaces("the host's firmware %s must be replaced", file.Path)
		}
	}
	return nil
}

// Apply copies the image's firmware, and takes away the files that only the rule's earlier images had.
func (a *firmwareAction) Apply(*change.Plan) error {
	// In this case the container may have the host's root read-only.
	if a.Spec.FirmwarePath == "" && !a.HasSlot {
		return nil
	}
	if err := a.makeRoom(); err != nil {
		return err
	}
	var held []string
	for _, file := range a.FirmwareFiles {
		// A file that the host already had is not recorded, so that hwrules never deletes it.
		if !file.IsInPlace() || a.heldByAnyRule(file.Path) {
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
	if len(a.FirmwareFiles) > 0 && a.FirmwareSearchPath == "" {
		if err := a.host.Kernel.Write(firmware.SearchPathFile(a.host.Sys), firmware.OwnDir); err != nil {
			return fmt.Errorf("setting the firmware search path: %w", err)
		}
	}
	return nil
}

// makeRoom sets the host's own files aside. Of an earlier copy it keeps the checksum too, in case the new one is never written.
func (a *firmwareAction) makeRoom() error {
	for _, file := range a.toCopy {
		sums := []string{file.Sum}
		if a.heldByAnyRule(file.Path) && isAmong(a.Persistent.FirmwareSums[file.Path], file.HostSum) {
			sums = append(sums, file.HostSum)
		} else if err := firmware.SetAside(a.host.Root, file.Path); err != nil {
			return err
		}
		a.Persistent.FirmwareSums[file.Path] = sums
	}
	return nil
}

// Drift finds nothing, because the watcher's container sees only sysfs and not the host's files.
func (a *firmwareAction) Drift(records.Holding) string { return "" }

// Undo always puts the host's own files back. The rule's other files go only if its driver is unloaded.
func (a *firmwareAction) Undo() error {
	return a.setHeldFiles(slices.DeleteFunc(slices.Clone(a.Persistent.Firmware[a.Spec.Rule]), func(file string) bool {
		return a.Spec.Task.Unload || firmware.HasOriginal(a.host.Root, file)
	}))
}

// setHeldFiles records the rule's files, and takes away those of its earlier files that no rule holds any more.
func (a *firmwareAction) setHeldFiles(held []string) error {
	rule := a.Spec.Rule
	before := a.Persistent.Firmware[rule]
	if len(held) == 0 {
		delete(a.Persistent.Firmware, rule)
	} else {
		a.Persistent.Firmware[rule] = held
	}
	for _, file := range before {
		if a.heldByAnyRule(file) {
			continue
		}
		if err := a.takeAway(file); err != nil {
			return err
		}
	}
	if len(before) > 0 && len(a.Persistent.Firmware) == 0 {
		if err := a.clearSearchPath(); err != nil {
			return err
		}
	}
	return a.host.Records.SavePersistent(a.Persistent)
}

// takeAway leaves a file alone that the host has replaced since, as an upgrade of its package does.
func (a *firmwareAction) takeAway(file string) error {
	sums := a.Persistent.FirmwareSums[file]
	delete(a.Persistent.FirmwareSums, file)
	sum, err := firmware.HostSum(a.host.Root, file)
	if err != nil || (sum != "" && !isAmong(sums, sum)) {
		return err
	}
	return firmware.PutBack(a.host.Root, file)
}

// isAmong is true of any sum if none is recorded, as by a release that kept none.
func isAmong(sums []string, sum string) bool { return len(sums) == 0 || slices.Contains(sums, sum) }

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
	for _, files := range a.Persistent.Firmware {
		if slices.Contains(files, file) {
			return true
		}
	}
	return false
}
