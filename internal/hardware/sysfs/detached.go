package sysfs

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Some drivers keep a device's nodes outside the device's directory. This file knows how each ties them to the device.

const nvmeSubsystems = "devices/virtual/nvme-subsystem"

// numberedClasses holds, by PCI vendor, the classes whose nodes have only a number to say which card is theirs.
var numberedClasses = map[string]string{"1d0f": "neuron_device", "1fe9": "memx_cdev"}

// detachedDirs returns the directories that hold such nodes of a device.
func (s *Scanner) detachedDirs(d Device) []string {
	switch {
	// The mainline driver of Rockchip's NPU makes one node for all cores.
	case slices.Contains(d.Compatible, "rockchip,rk3588-rknn-core"):
		return []string{filepath.Join(s.Root, "devices/platform/rknn")}
	case d.Bus != PCI:
		return nil
	// Hailo's driver, up to 4.21, names the card in an attribute.
	case d.Vendor == "1e60":
		return slices.DeleteFunc(s.dirsIn("devices/virtual/hailo_chardev"), func(dir string) bool { return text(dir, "board_location") != d.Address })
	// With native multipath, a disk's namespaces belong to its subsystem, which has a link to each controller.
	case strings.HasPrefix(d.Class, "0108"):
		controllers := subdirectories(list(filepath.Join(d.Path, "nvme")))
		return slices.DeleteFunc(s.dirsIn(nvmeSubsystems), func(dir string) bool {
			return !slices.ContainsFunc(controllers, func(name string) bool { return linkName(dir, name) != "" })
		})
	case numberedClasses[d.Vendor] != "":
		return s.numberedDirs(d)
	}
	return nil
}

func (s *Scanner) dirsIn(below string) []string {
	parent := filepath.Join(s.Root, below)
	dirs := subdirectories(list(parent))
	for i, name := range dirs {
		dirs[i] = filepath.Join(parent, name)
	}
	return dirs
}

var digits = regexp.MustCompile(`\d+`)

// numberedDirs gives the nth card the nodes with the nth number. It gives none unless there are as many of both.
func (s *Scanner) numberedDirs(d Device) []string {
	byNumber := map[int][]string{}
	for _, dir := range s.dirsIn(filepath.Join("devices/virtual", numberedClasses[d.Vendor])) {
		number, _ := strconv.Atoi(digits.FindString(filepath.Base(dir)))
		byNumber[number] = append(byNumber[number], dir)
	}
	cards := s.cardsLike(d)
	if place := slices.Index(cards, d.Address); place >= 0 && len(cards) == len(byNumber) {
		return byNumber[slices.Sorted(maps.Keys(byNumber))[place]]
	}
	return nil
}

// cardsLike returns the addresses of the accelerators of one vendor that have one driver, in order.
func (s *Scanner) cardsLike(d Device) []string {
	var cards []string
	index := filepath.Join(s.Root, "bus/pci/devices")
	for _, entry := range list(index) {
		dir := resolve(index, entry.Name())
		// Amazon's id is also that of EC2's disks and network cards.
		if hex(dir, "vendor") == d.Vendor && hex(dir, "class") == d.Class && linkName(dir, "driver") == d.Driver && isAccelerator(d) {
			cards = append(cards, entry.Name())
		}
	}
	return cards
}

// isAccelerator is false for a card that a virtual machine has.
func isAccelerator(d Device) bool {
	return !slices.Contains([]string{"01", "02", "03", "06", "07"}, d.Class[:min(2, len(d.Class))]) && !strings.Contains(d.Driver, "vfio")
}

const partitionAttribute = "current_compute_partition"

// Partitions returns the nodes of each part of an AMD Instinct GPU but the first, whose nodes are the GPU's own.
// KFD's topology would say which they are, but only to a process that may open them. So this goes by their numbers, which follow the GPU's.
func (s *Scanner) Partitions(d Device) [][]Node {
	if d.Bus != PCI || d.Vendor != "1002" {
		return nil
	}
	// In CPX, each compute die is a partition.
	dies := cmp.Or(map[string]int{"74a0": 6, "74a2": 4, "74a8": 4}[d.Product], 8)
	count := map[string]int{"DPX": 2, "TPX": 3, "QPX": 4, "CPX": dies}[text(d.Path, partitionAttribute)]
	if count == 0 {
		return nil
	}
	byMinor := map[uint32][]Node{}
	for _, dir := range s.dirsIn("devices/platform") {
		if strings.HasPrefix(filepath.Base(dir), "amdgpu_xcp") {
			nodes := nodesBelow(dir)
			byMinor[renderMinor(nodes)] = nodes
		}
	}
	var partitions [][]Node
	for minor := renderMinor(nodesBelow(filepath.Join(d.Path, "drm"))) + 1; len(partitions) < count-1 && byMinor[minor] != nil; minor++ {
		partitions = append(partitions, byMinor[minor])
	}
	return partitions
}

func renderMinor(nodes []Node) uint32 {
	for _, node := range nodes {
		if strings.HasPrefix(node.Path, "/dev/dri/renderD") {
			return node.Minor
		}
	}
	return 0
}
