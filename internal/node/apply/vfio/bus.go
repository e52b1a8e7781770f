package vfio

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
)

// Bus is the PCI bus in sysfs. It never uses new_id, which would take every device with the same ids.
type Bus struct {
	Sys string
	// Write writes to an attribute.
	Write func(file, value string) error
}

// DriverOf returns a function's driver or "", and whether the function is there.
func (b Bus) DriverOf(address string) (driver string, present bool) {
	if target, err := os.Readlink(b.path("devices", address, "driver")); err == nil {
		return filepath.Base(target), true
	}
	_, err := os.Stat(b.path("devices", address))
	return "", err == nil
}

// Has reports whether a driver is registered.
func (b Bus) Has(driver string) bool {
	_, err := os.Stat(b.path("drivers", driver))
	return err == nil
}

// Bind moves a function to vfio-pci, or to a variant of it. After an error, Release puts it back.
func (b Bus) Bind(address, target string) error {
	if err := b.Write(b.path("devices", address, "driver_override"), target); err != nil {
		return fmt.Errorf("cannot reserve %s for %s: %w", address, target, err)
	}
	if err := b.reprobe(address); err != nil {
		return err
	}
	// Writing to drivers_probe succeeds even if the probe fails, so check the result.
	driver, _ := b.DriverOf(address)
	if driver == target {
		return nil
	}
	err := fmt.Errorf("%s did not take %s, which has %s; the node's kernel log says why", target, address, cmp.Or(driver, "no driver"))
	if target != Driver {
		return fmt.Errorf("%w. To use plain %s, list that variant under driver.remove, and not under driver.modules", err, Driver)
	}
	return err
}

// Release returns a function to the driver that it had. It blocks while a VM holds the function.
func (b Bus) Release(address, former string) error {
	driver, present := b.DriverOf(address)
	if !present {
		return nil
	}
	if err := b.Write(b.path("devices", address, "driver_override"), "\n"); err != nil {
		return fmt.Errorf("cannot clear the driver override of %s: %w", address, err)
	}
	if !IsDriver(driver) && driver != "" {
		return nil
	}
	if err := b.reprobe(address); err != nil {
		return err
	}
	driver, _ = b.DriverOf(address)
	switch {
	case IsDriver(driver):
		return fmt.Errorf("%s took %s again; remove its ids from the host's vfio-pci.ids", driver, address)
	case driver == "" && former != "" && b.Has(former):
		return fmt.Errorf("%s did not take %s back; the node's kernel log says why, and a reboot resets the device", former, address)
	}
	return nil
}

func (b Bus) reprobe(address string) error {
	if driver, _ := b.DriverOf(address); driver != "" {
		if err := b.Write(b.path("drivers", driver, "unbind"), address); err != nil {
			return fmt.Errorf("cannot unbind %s from %s: %w", address, driver, err)
		}
	}
	if err := b.Write(b.path("drivers_probe"), address); err != nil {
		return fmt.Errorf("cannot probe %s: %w", address, err)
	}
	return nil
}

func (b Bus) path(parts ...string) string {
	return filepath.Join(b.Sys, "bus/pci", filepath.Join(parts...))
}
