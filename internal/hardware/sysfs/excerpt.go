package sysfs

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// These lists name all that a Scanner reads. A reader of something new must add it here, or recordings will lack it.
// There is a list for each kind of directory, because a name can mean different things: a disk has a serial too.
var (
	deviceAttributes = []string{"modalias", "numa_node"}
	busAttributes    = map[Bus][]string{
		PCI: {"vendor", "device", "class", "subsystem_vendor", "subsystem_device", "boot_vga", "sriov_totalvfs", partitionAttribute},
		USB: {"idVendor", "idProduct", "bDeviceClass", "bDeviceSubClass", "bDeviceProtocol", "manufacturer", "product", "serial"},
	}
	interfaceAttributes = []string{"bInterfaceClass", "bInterfaceSubClass", "bInterfaceProtocol", "interface", "modalias"}
	nodeAttributes      = []string{"board_location", "busname"}
	nameLinks           = []string{"subsystem", "driver", "iommu_group", "physfn", "port", "peer", "mdev_type"}
	nvmeController      = regexp.MustCompile(`^nvme\d+$`)
	ueventVariable      = regexp.MustCompile(`^(DEVNAME|MAJOR|MINOR|OF_COMPATIBLE_\d+)$`)
)

// Entry is a directory, an attribute or a symbolic link.
type Entry struct {
	// Path is below the root, with slashes.
	Path string
	// Type is fs.ModeDir, fs.ModeSymlink, or 0 for an attribute.
	Type fs.FileMode
	// Text is an attribute's value, or the relative path that a link holds.
	Text string
}

// Excerpt returns, by path, the part of a sysfs that a Scanner can read. Directories that only hold entries are implied.
func Excerpt(root string) ([]Entry, error) {
	scan := (&Scanner{Root: root}).Scan(Scope{Buses: Buses})
	for _, bus := range Buses {
		if err := scan.Errors[bus]; err != nil {
			return nil, err
		}
	}
	absolute, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	x := &excerpt{root: absolute, entries: map[string]Entry{}}
	x.add(filepath.Join(x.root, "bus"), fs.ModeDir, "")
	for module := range scan.Modules {
		x.add(filepath.Join(x.root, "module", module), fs.ModeDir, "")
	}
	// A node's check looks whether vfio-pci is among them.
	pciDrivers := filepath.Join(x.root, "bus/pci/drivers")
	for _, driver := range list(pciDrivers) {
		x.add(filepath.Join(pciDrivers, driver.Name()), fs.ModeDir, "")
	}
	for _, d := range scan.Devices {
		index := filepath.Join(x.root, "bus", string(d.Bus), "devices")
		x.indexed(index, d.Address)
		x.device(resolve(index, d.Address), d.Bus)
		x.walk(filepath.Join(index, d.Address))
	}
	for _, index := range []string{filepath.Join(x.root, "dev/char"), filepath.Join(x.root, "dev/block")} {
		for _, entry := range list(index) {
			x.indexed(index, entry.Name())
			x.node(resolve(index, entry.Name()))
		}
	}
	x.walk(filepath.Join(x.root, "devices"))
	x.hostUses()
	return slices.SortedFunc(maps.Values(x.entries), func(a, b Entry) int { return strings.Compare(a.Path, b.Path) }), x.err
}

// excerpt collects entries. It remembers the first error, so that its methods need not return one.
type excerpt struct {
	root    string
	entries map[string]Entry
	err     error
}

// walk adds the nodes below a directory, and the devices at which NodesOf stops. It follows no link.
func (x *excerpt) walk(top string) {
	_ = filepath.WalkDir(top, func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil // What cannot be read is not scanned either.
		}
		switch entries := list(dir); {
		case has(entries, "idVendor"):
			x.device(dir, USB)
			x.directory(resolve(dir, "port"), nil)
		case has(entries, "vendor") && has(entries, "class"):
			x.device(dir, PCI)
		case isBusDevice(dir, entries):
			x.device(dir, Platform)
		case has(entries, "mdev_type") || filepath.Dir(dir) == filepath.Join(x.root, nvmeSubsystems):
			x.directory(dir, nil)
		case entry.Name() == vfioDevices:
			x.add(dir, fs.ModeDir, "")
		case has(entries, "bInterfaceClass"):
			x.directory(dir, interfaceAttributes)
		}
		x.node(dir)
		return nil
	})
}

// hostUses adds what Scanner.HostUses reads, but for a disk's counts, of which it keeps only whether there was a write.
func (x *excerpt) hostUses() {
	scanner := &Scanner{Root: x.root}
	for _, dir := range scanner.realDirs(netIndex) {
		x.link(filepath.Join(x.root, netIndex, filepath.Base(dir)), dir)
		x.directory(dir, []string{linkState})
	}
	for _, entry := range scanner.mountedEntries() {
		x.add(filepath.Join(x.root, entry), fs.ModeDir, "")
	}
	for _, dir := range scanner.realDirs("dev/block") {
		for _, holder := range list(filepath.Join(dir, "holders")) {
			x.add(filepath.Join(dir, "holders", holder.Name()), fs.ModeDir, "")
		}
		if hasBeenWritten(dir) {
			x.add(filepath.Join(dir, ioCounts), 0, "0 0 0 0 1")
		}
	}
}

func (x *excerpt) device(dir string, bus Bus) {
	x.directory(dir, slices.Concat(deviceAttributes, busAttributes[bus]))
}

func (x *excerpt) node(dir string) {
	if _, ok := readNode(dir); ok {
		x.directory(dir, nodeAttributes)
	}
}

func (x *excerpt) directory(dir string, attributes []string) {
	for _, entry := range list(dir) {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		switch {
		case entry.Type().IsRegular() && slices.Contains(attributes, name):
			x.add(path, 0, text(dir, name))
		case name == numVFsAttribute:
			x.add(path, 0, strconv.Itoa(virtualFunctions(dir)))
		case entry.Type().IsRegular() && name == "uevent":
			x.add(path, 0, ueventExcerpt(dir))
		case entry.Type() == fs.ModeSymlink && (slices.Contains(nameLinks, name) || nvmeController.MatchString(name)):
			// A scan reads only the last element of these links' targets, so a target outside the tree is shortened to that.
			target := resolve(dir, name)
			if _, inside := x.below(target); !inside {
				target = filepath.Join(dir, filepath.Base(target))
			}
			x.link(path, target)
		}
	}
}

func ueventExcerpt(dir string) string {
	var lines []string
	for key, value := range uevent(dir) {
		if ueventVariable.MatchString(key) {
			lines = append(lines, key+"="+value)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// indexed adds an entry of a bus's list, or of the list of numbers. In a copied tree it may be the directory itself.
func (x *excerpt) indexed(index, name string) {
	path, target := filepath.Join(index, name), resolve(index, name)
	if _, inside := x.below(target); !inside {
		x.err = cmp.Or(x.err, fmt.Errorf("%s leads to %s, outside the tree; expected a copy that keeps sysfs's relative links", path, target))
	} else if target == path {
		x.add(path, fs.ModeDir, "")
	} else {
		x.link(path, target)
	}
}

func (x *excerpt) link(path, target string) {
	relative, _ := filepath.Rel(filepath.Dir(path), target) // Both are absolute.
	x.add(path, fs.ModeSymlink, filepath.ToSlash(relative))
}

func (x *excerpt) add(path string, kind fs.FileMode, text string) {
	if name, inside := x.below(path); inside {
		x.entries[name] = Entry{name, kind, text}
	}
}

func (x *excerpt) below(path string) (name string, inside bool) {
	name, err := filepath.Rel(x.root, path)
	return filepath.ToSlash(name), err == nil && filepath.IsLocal(name)
}
