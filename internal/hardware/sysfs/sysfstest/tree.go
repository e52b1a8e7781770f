// Package sysfstest builds sysfs trees for tests and the demo.
// They cannot be checked in: their paths hold colons, which Go modules refuse.
package sysfstest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

// Tree is a directory laid out as the kernel lays out /sys.
type Tree struct {
	// Root is what sysfs.Scan takes.
	Root string
}

// New makes a tree at root that holds the devices.
func New(root string, devices ...sysfs.Device) (*Tree, error) {
	t := &Tree{Root: root}
	for _, bus := range sysfs.Buses {
		if err := os.MkdirAll(t.busLink(bus, ""), 0o755); err != nil {
			return nil, err
		}
	}
	return t, t.Plug(devices...)
}

// Plug adds devices, replacing any at the same address. A scan sees each whole or not at all.
// As in the kernel, a number is in use only while its device can be seen.
// A USB device lies below its hub, if that is plugged. Path is ignored.
func (t *Tree) Plug(devices ...sysfs.Device) error {
	for _, d := range devices {
		if err := t.Unplug(d); err != nil {
			return err
		}
		w := writer{root: t.Root, numbers: map[string]string{}}
		if d.Bus == sysfs.Dev {
			w.classDevice(t.parent(d), d.Nodes[0])
		} else {
			dir := filepath.Join(t.parent(d), d.Address)
			w.device(dir, d)
			w.link(t.busLink(d.Bus, d.Address), dir)
		}
		for link, dir := range w.numbers {
			w.link(link, dir)
		}
		if w.err != nil {
			return w.err
		}
	}
	return nil
}

// Write adds what Plug has no fields for, by its path below the root. A text that begins with -> makes a link.
func (t *Tree) Write(files map[string]string) error {
	for name, text := range files {
		path := filepath.Join(t.Root, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, isLink := strings.CutPrefix(text, "->"); err == nil && isLink {
			err = os.Symlink(target, path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(text), 0o644)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Unplug removes whatever is at the devices' addresses.
func (t *Tree) Unplug(devices ...sysfs.Device) error {
	for _, d := range devices {
		link := t.busLink(d.Bus, d.Address)
		doomed := []string{link}
		if dir, err := filepath.EvalSymlinks(link); err == nil {
			doomed = append(doomed, dir)
		}
		if d.Bus == sysfs.Dev {
			doomed = append(doomed, classDir(t.parent(d), d.Nodes[0]))
		}
		groups, _ := filepath.Glob(filepath.Join(t.Root, "kernel/iommu_groups/*/devices", d.Address))
		interfaces, _ := filepath.Glob(link + ":*")
		for _, path := range slices.Concat(t.numbersBelow(doomed), doomed, groups, interfaces) {
			if err := os.RemoveAll(path); err != nil {
				return err
			}
		}
	}
	return nil
}

// numbersBelow returns the entries of the index of numbers that lead into the directories.
func (t *Tree) numbersBelow(dirs []string) []string {
	links, _ := filepath.Glob(filepath.Join(t.Root, "dev/*/*"))
	return slices.DeleteFunc(links, func(link string) bool {
		target, err := filepath.EvalSymlinks(link)
		return err == nil && !slices.ContainsFunc(dirs, func(dir string) bool { return strings.HasPrefix(target+"/", dir+"/") })
	})
}

func (t *Tree) busLink(bus sysfs.Bus, address string) string {
	return filepath.Join(t.Root, "bus", string(bus), "devices", address)
}

func (t *Tree) parent(d sysfs.Device) string {
	switch d.Bus {
	case sysfs.Dev:
		return filepath.Join(t.Root, "devices/virtual")
	case sysfs.PCI:
		domain, _, _ := strings.Cut(d.Address, ":")
		return filepath.Join(t.Root, "devices/pci"+domain+":00")
	case sysfs.USB:
		if i := strings.LastIndex(d.Address, "."); i > 0 {
			if target, err := os.Readlink(t.busLink(d.Bus, d.Address[:i])); err == nil {
				return t.busLink(d.Bus, target)
			}
		}
		return filepath.Join(t.Root, "devices/usb")
	}
	return filepath.Join(t.Root, "devices/platform")
}
