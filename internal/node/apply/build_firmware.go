package apply

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/hwrules/hwrules/internal/node/apply/firmware"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// checkBuiltFirmware fails if a built module has loaded, has taken none of its devices, and names firmware that the host lacks.
// Missing firmware alone proves nothing: a module names that of every chip it knows, and some is optional.
// It is for the host and the spec that withKeptBuild returns.
func (h Host) checkBuiltFirmware(spec protocol.Spec) error {
	if spec.Build == nil {
		return nil
	}
	built, err := kmod.ReadIndex(h.ImageRoot, path.Join("lib/modules", h.Release))
	if err != nil {
		return err
	}
	for _, name := range built.Names() {
		if !kmod.ReadLive(h.Sys, name).Loaded {
			continue
		}
		module, err := built.Read(name)
		if err != nil {
			return err
		}
		missing := slices.DeleteFunc(module.Firmware, h.hasFirmware)
		if len(missing) == 0 {
			continue
		}
		if idle := h.idleDevices(built, name); len(idle) > 0 {
			return fmt.Errorf("module %s has not taken device %s, and the host lacks firmware that it names; add that to the build's firmwareDownloads: %s",
				name, idle[0], strings.Join(missing, ", "))
		}
	}
	return nil
}

// hasFirmware looks where the kernel does.
func (h Host) hasFirmware(name string) bool {
	dirs := []string{"/lib/firmware/updates/" + h.Release, "/lib/firmware/updates", "/lib/firmware/" + h.Release, "/lib/firmware"}
	if extra, _ := firmware.SearchPath(h.Sys); extra != "" {
		dirs = append(dirs, extra)
	}
	for _, dir := range dirs {
		for _, suffix := range []string{"", ".xz", ".zst"} {
			if file, err := securejoin.SecureJoin(h.Root, path.Join(dir, name+suffix)); err == nil && fileExists(file) {
				return true
			}
		}
	}
	return false
}

// idleDevices returns the addresses of the devices that a module is for, unless one of them has a driver.
func (h Host) idleDevices(built *kmod.Index, module string) []string {
	var idle []string
	files, _ := filepath.Glob(filepath.Join(h.Sys, "bus/*/devices/*/modalias")) // The pattern is valid.
	for _, file := range files {
		alias, err := os.ReadFile(file)
		if err != nil || !slices.Contains(built.Resolve(strings.TrimSpace(string(alias))), module) {
			continue
		}
		dir := filepath.Dir(file)
		if fileExists(filepath.Join(dir, "driver")) {
			return nil
		}
		idle = append(idle, filepath.Base(dir))
	}
	return idle
}

func fileExists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}
