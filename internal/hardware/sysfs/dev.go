package sysfs

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// FitsGlob reports whether a node's path fits a glob. A malformed glob fits nothing.
func FitsGlob(glob, nodePath string) bool {
	fits, _ := path.Match(glob, nodePath)
	return fits
}

// scanDev lists the device nodes that fit any of the globs, by path.
func (s *Scanner) scanDev(globs []string) []Device {
	if len(globs) == 0 {
		return nil
	}
	var devices []Device
	nodePaths := map[string]string{}
	for _, dir := range s.nodeDirs() {
		// A machine has hundreds of nodes, and the node of a directory is never renamed, so each directory is read once.
		nodePath, known := s.nodePaths[dir]
		if !known {
			node, ok := readNode(dir)
			if !ok {
				continue
			}
			nodePath = node.Path
		}
		nodePaths[dir] = nodePath
		if slices.ContainsFunc(globs, func(glob string) bool { return FitsGlob(glob, nodePath) }) {
			devices = append(devices, Device{Bus: Dev, Address: nodePath, Path: dir})
		}
	}
	s.nodePaths = nodePaths
	slices.SortFunc(devices, func(a, b Device) int { return strings.Compare(a.Address, b.Address) })
	return devices
}

// nodeDirs returns the directories that may stand for a device node.
func (s *Scanner) nodeDirs() []string {
	var dirs []string
	for _, index := range []string{filepath.Join(s.Root, "dev/char"), filepath.Join(s.Root, "dev/block")} {
		for _, entry := range list(index) {
			dirs = append(dirs, resolve(index, entry.Name()))
		}
	}
	if len(dirs) > 0 {
		return dirs
	}
	// A copied tree seldom includes that index.
	_ = filepath.WalkDir(filepath.Join(s.Root, "devices"), func(file string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "uevent" {
			dirs = append(dirs, filepath.Dir(file))
		}
		return nil // What cannot be read has no nodes.
	})
	return dirs
}

// NumbersInUse returns the numbers of all the character devices that the machine has now.
func (s *Scanner) NumbersInUse() map[Number]bool { return s.numbersIn("dev/char") }

// BlockNumbersInUse is NumbersInUse for block devices, which are numbered apart.
func (s *Scanner) BlockNumbersInUse() map[Number]bool { return s.numbersIn("dev/block") }

func (s *Scanner) numbersIn(index string) map[Number]bool {
	inUse := map[Number]bool{}
	for _, entry := range list(filepath.Join(s.Root, index)) {
		major, minor, _ := strings.Cut(entry.Name(), ":")
		inUse[parseNumber(major, minor)] = true
	}
	return inUse
}
