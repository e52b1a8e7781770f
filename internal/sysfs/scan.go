package sysfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Buses lists what is scanned, in the order of Result.Devices.
var Buses = []Bus{PCI, Platform, USB}

// Result is what a machine has.
type Result struct {
	// Devices are ordered by bus, then address.
	Devices []Device
	// Modules holds the kernel modules that are loaded, and the built-in ones that sysfs shows.
	Modules map[string]bool
	// Errors holds the buses that could not be listed. A bus that the machine lacks is merely empty.
	Errors map[Bus]error
}

// Err joins the buses' errors.
func (r Result) Err() error {
	var errs []error
	for _, bus := range Buses {
		errs = append(errs, r.Errors[bus])
	}
	return errors.Join(errs...)
}

// Scan reads every device below root, where sysfs is mounted.
// A device that cannot be read, as when it is being unplugged, is left out.
func Scan(root string) Result {
	result := ScanWithoutNodes(root)
	addNodes(result.Devices)
	return result
}

// ScanWithoutNodes is Scan without the search for device nodes, which is most of the work.
func ScanWithoutNodes(root string) Result {
	result := Result{Modules: map[string]bool{}, Errors: map[Bus]error{}}
	for _, bus := range Buses {
		devices, err := scanBus(root, bus)
		if err != nil {
			result.Errors[bus] = fmt.Errorf("scanning the %s bus: %w", bus, err)
		}
		result.Devices = append(result.Devices, devices...)
	}
	for _, entry := range list(filepath.Join(root, "module")) {
		result.Modules[entry.Name()] = true
	}
	return result
}

var readers = map[Bus]func(*Device) bool{PCI: readPCI, Platform: readPlatform, USB: readUSB}

func scanBus(root string, bus Bus) ([]Device, error) {
	dir := filepath.Join(root, "bus", string(bus), "devices")
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		// Tell a machine without this bus from a sysfs that is not mounted.
		if _, err := os.Stat(filepath.Join(root, "bus")); err != nil {
			return nil, fmt.Errorf("%s is not a sysfs: %w", root, err)
		}
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var devices []Device
	for _, entry := range entries {
		d := Device{Bus: bus, Address: entry.Name(), Path: resolve(dir, entry.Name())}
		if !readers[bus](&d) {
			continue
		}
		d.Driver = linkName(d.Path, "driver")
		d.Modalias = text(d.Path, "modalias")
		d.IOMMUGroup = linkName(d.Path, "iommu_group")
		if node, ok := number(d.Path, "numa_node"); ok && node >= 0 {
			d.NUMANode = &node
		}
		devices = append(devices, d)
	}
	return devices, nil
}
