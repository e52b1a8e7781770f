package sysfs

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
)

func addNodes(devices []Device) {
	isDevice := map[string]bool{}
	for _, d := range devices {
		isDevice[d.Path] = true
	}
	for i, d := range devices {
		devices[i].Nodes = findNodes(d.Path, true, isDevice)
	}
}

// findNodes stops at other devices: what is plugged into a hub or a bridge does not belong to it.
func findNodes(dir string, own bool, isDevice map[string]bool) []Node {
	entries := list(dir)
	// The ids give away a device that arrived after its bus was listed.
	if !own && (isDevice[dir] || has(entries, "idVendor") || has(entries, "driver_override") && has(entries, "class")) {
		return nil
	}
	var nodes []Node
	if has(entries, "uevent") {
		if name := uevent(dir)["DEVNAME"]; filepath.IsLocal(name) {
			// The kernel keeps a class's devices in a directory named for it.
			subsystem := cmp.Or(linkName(dir, "subsystem"), filepath.Base(filepath.Dir(dir)))
			nodes = append(nodes, Node{Subsystem: subsystem, Path: filepath.Join("/dev", name), Own: own})
		}
	}
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != "power" {
			nodes = append(nodes, findNodes(filepath.Join(dir, entry.Name()), false, isDevice)...)
		}
	}
	return nodes
}

func has(entries []os.DirEntry, name string) bool {
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == name })
}
