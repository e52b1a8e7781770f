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

// parentless describes an accelerator's driver that gives its nodes no parent. Those of one card have one number in their names.
type parentless struct {
	classes []string
	// addressAttribute, of one of those nodes, names the card. Without it, only their order does.
	addressAttribute string
}

// parentlessByVendor has Hailo, whose driver does that up to 4.21, FuriosaAI, AWS, MemryX and DEEPX.
var parentlessByVendor = map[string]parentless{
	"1e60": {[]string{"hailo_chardev"}, "board_location"},
	"1ed2": {[]string{"rngd_mgmt", "npu_mgmt"}, "busname"},
	"1d0f": {classes: []string{"neuron_device"}},
	"1fe9": {classes: []string{"memx_cdev"}},
	"1ff4": {classes: []string{"dxrt"}},
}

// detachedDirs returns the directories that hold such nodes of a device.
func (s *Scanner) detachedDirs(d Device) []string {
	switch {
	// The mainline driver of Rockchip's NPU makes one node for all cores.
	case slices.Contains(d.Compatible, "rockchip,rk3588-rknn-core"):
		return []string{filepath.Join(s.Root, "devices/platform/rknn")}
	case d.Bus != PCI:
		return nil
	// With native multipath, a disk's namespaces belong to its subsystem, which has a link to each controller.
	case strings.HasPrefix(d.Class, "0108"):
		controllers := subdirectories(list(filepath.Join(d.Path, "nvme")))
		return slices.DeleteFunc(s.dirsIn(nvmeSubsystems), func(dir string) bool {
			return !slices.ContainsFunc(controllers, func(name string) bool { return linkName(dir, name) != "" })
		})
	}
	return s.parentlessDirs(d, parentlessByVendor[d.Vendor])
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

// parentlessDirs gives the nth card the nodes with the nth number, if nothing names it, and only if there are as many of both.
func (s *Scanner) parentlessDirs(d Device, driver parentless) []string {
	byNumber := map[int][]string{}
	for _, class := range driver.classes {
		for _, dir := range s.dirsIn(filepath.Join("devices/virtual", class)) {
			number, _ := strconv.Atoi(digits.FindString(filepath.Base(dir)))
			byNumber[number] = append(byNumber[number], dir)
		}
	}
	if driver.addressAttribute != "" || len(byNumber) == 0 {
		for _, dirs := range byNumber {
			if slices.ContainsFunc(dirs, func(dir string) bool { return text(dir, driver.addressAttribute) == d.Address }) {
				return dirs
			}
		}
		return nil
	}
	cards := s.cardsLike(d)
	if place := slices.Index(cards, d.Address); place >= 0 && len(cards) == len(byNumber) {
		return byNumber[slices.Sorted(maps.Keys(byNumber))[place]]
	}
	return nil
}

// cardsLike returns, in order, the addresses of the accelerators with a device's vendor and class that the vendor's driver has.
func (s *Scanner) cardsLike(d Device) []string {
	// EC2's disks, network cards and the like have AWS' id too.
	if slices.Contains([]string{"01", "02", "03", "06", "07"}, d.Class[:min(2, len(d.Class))]) {
		return nil
	}
	var bound, unbound []string
	index := filepath.Join(s.Root, "bus/pci/devices")
	for _, entry := range list(index) {
		dir := resolve(index, entry.Name())
		switch driver := linkName(dir, "driver"); {
		case hex(dir, "vendor") != d.Vendor || hex(dir, "class") != d.Class || driver == "pci-stub" || strings.Contains(driver, "vfio"):
		case driver == "":
			unbound = append(unbound, entry.Name())
		default:
			bound = append(bound, entry.Name())
		}
	}
	// A copied tree may lack the links to drivers.
	if len(bound) == 0 {
		return unbound
	}
	return bound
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
