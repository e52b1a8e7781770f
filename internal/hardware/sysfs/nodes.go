package sysfs

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// NodesOf finds the files in /dev that belong to a device.
func (s *Scanner) NodesOf(d Device) []Node {
	var nodes []Node
	if own, ok := readNode(d.Path); ok {
		own.Own = true
		nodes = append(nodes, own)
	}
	// What lies below a disk's or a tty's directory has a path of its own, which dev.path did not name.
	if d.Bus == Dev {
		return nodes
	}
	for _, child := range subdirectories(list(d.Path)) {
		found := nodesBelow(filepath.Join(d.Path, child))
		if number, isInterface := interfaceNumber(child); isInterface && d.Bus == USB {
			for i := range found {
				found[i].Interface = &number
			}
		}
		nodes = append(nodes, found...)
	}
	for _, dir := range s.detachedDirs(d) {
		nodes = append(nodes, nodesBelow(dir)...)
	}
	return nodes
}

// nodesBelow stops at other devices: what is plugged into a hub or a bridge does not belong to it.
func nodesBelow(dir string) []Node {
	entries := list(dir)
	if isBusDevice(dir, entries) || isChildFunction(dir, entries) || isBootFramebuffer(dir) {
		return nil
	}
	var nodes []Node
	if has(entries, "uevent") {
		if node, ok := readNode(dir); ok {
			nodes = append(nodes, node)
		}
	}
	for _, child := range subdirectories(entries) {
		nodes = append(nodes, nodesBelow(filepath.Join(dir, child))...)
	}
	return nodes
}

// isBusDevice reports whether a scan of the buses would list this directory.
func isBusDevice(dir string, entries []os.DirEntry) bool {
	usb := has(entries, "idVendor")
	pci := has(entries, "vendor") && has(entries, "class")
	return usb || pci || has(entries, "subsystem") && linkName(dir, "subsystem") == string(Platform) && readPlatform(&Device{Path: dir})
}

// isChildFunction reports whether a directory is a part that a card has split off for another user: a scalable function,
// which is named <driver>.sf.<number>, or a mediated device.
func isChildFunction(dir string, entries []os.DirEntry) bool {
	return strings.Contains(filepath.Base(dir), ".sf.") || has(entries, "mdev_type")
}

// isBootFramebuffer finds the display that the firmware has set up. It lies below a GPU until that has its driver, and cannot render.
func isBootFramebuffer(dir string) bool { return strings.Contains(filepath.Base(dir), "-framebuffer.") }

// IsOnVFIO reports whether a function's driver has registered it with vfio, as NVIDIA's does for a vGPU under its own name.
func (d Device) IsOnVFIO() bool { return d.Bus == PCI && has(list(d.Path), vfioDevices) }

const vfioDevices = "vfio-dev"

// readNode reports whether a directory stands for a device node.
func readNode(dir string) (Node, bool) {
	vars := uevent(dir)
	if !filepath.IsLocal(vars["DEVNAME"]) {
		return Node{}, false
	}
	node := Node{
		// The kernel keeps a class's devices in a directory named for it.
		Subsystem: cmp.Or(linkName(dir, "subsystem"), filepath.Base(filepath.Dir(dir))),
		Path:      filepath.Join("/dev", vars["DEVNAME"]),
		Number:    parseNumber(vars["MAJOR"], vars["MINOR"]),
	}
	if strings.HasPrefix(node.Path, "/dev/snd/controlC") {
		node.SoundCard = text(filepath.Dir(dir), "id")
	}
	return node, true
}

// parseNumber gives zero for what is absent.
func parseNumber(major, minor string) Number {
	high, _ := strconv.ParseUint(major, 10, 32)
	low, _ := strconv.ParseUint(minor, 10, 32)
	return Number{Major: uint32(high), Minor: uint32(low)}
}

// subdirectories leaves out power, which every device has and which never holds a node.
func subdirectories(entries []os.DirEntry) []string {
	var names []string
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != "power" {
			names = append(names, entry.Name())
		}
	}
	return names
}

func has(entries []os.DirEntry, name string) bool {
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == name })
}
