package sysfstest

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

// writer remembers its first error, so that its methods need not return one.
type writer struct {
	root string
	// numbers has the entries that the index of numbers is yet to get, each with its node's directory.
	numbers map[string]string
	err     error
}

func (w *writer) device(dir string, d sysfs.Device) {
	w.files(dir, map[string]string{"modalias": d.Modalias})
	w.link(filepath.Join(dir, "subsystem"), filepath.Join(w.root, "bus", string(d.Bus)))
	w.driver(dir, d.Bus, d.Driver)
	if d.IOMMUGroup != "" {
		group := filepath.Join(w.root, "kernel/iommu_groups", d.IOMMUGroup)
		w.link(filepath.Join(dir, "iommu_group"), group)
		w.link(filepath.Join(group, "devices", d.Address), dir)
	}
	if d.NUMANode != nil {
		w.files(dir, map[string]string{"numa_node": strconv.Itoa(*d.NUMANode)})
	}
	switch d.Bus {
	case sysfs.PCI:
		w.pci(dir, d)
	case sysfs.USB:
		w.usb(dir, d)
	}
	var vars []string
	for i, compatible := range d.Compatible {
		vars = append(vars, fmt.Sprintf("OF_COMPATIBLE_%d=%s", i, compatible))
	}
	w.files(dir, map[string]string{"uevent": strings.Join(vars, "\n")})
	for _, node := range d.Nodes {
		if node.Own {
			w.node(dir, node, vars...)
			continue
		}
		parent := dir
		if d.Bus == sysfs.USB {
			parent = filepath.Join(dir, fmt.Sprintf("%s:1.%d", d.Address, *cmp.Or(node.Interface, new(0))))
		}
		w.classDevice(parent, node)
	}
}

// classDevice writes a node that a driver made below parent.
func (w *writer) classDevice(parent string, node sysfs.Node) {
	dir := classDir(parent, node)
	w.link(filepath.Join(dir, "subsystem"), filepath.Join(w.root, "class", node.Subsystem))
	w.node(dir, node)
}

func classDir(parent string, node sysfs.Node) string {
	return filepath.Join(parent, node.Subsystem, filepath.Base(node.Path))
}

// node lists a node in the index of numbers only if it has one.
func (w *writer) node(dir string, node sysfs.Node, vars ...string) {
	vars = append(vars, fmt.Sprintf("MAJOR=%d\nMINOR=%d\nDEVNAME=%s", node.Major, node.Minor, strings.TrimPrefix(node.Path, "/dev/")))
	w.files(dir, map[string]string{"uevent": strings.Join(vars, "\n")})
	if node.Major == 0 {
		return
	}
	index := "dev/char"
	if node.IsBlock() {
		index = "dev/block"
	}
	w.numbers[filepath.Join(w.root, index, fmt.Sprintf("%d:%d", node.Major, node.Minor))] = dir
}

func (w *writer) pci(dir string, d sysfs.Device) {
	files := map[string]string{
		"vendor": "0x" + d.Vendor, "device": "0x" + d.Product, "class": "0x" + (d.Class + "000000")[:6],
		"driver_override": "(null)",
	}
	if d.SubsystemVendor != "" {
		files["subsystem_vendor"] = "0x" + d.SubsystemVendor
	}
	if d.SubsystemProduct != "" {
		files["subsystem_device"] = "0x" + d.SubsystemProduct
	}
	if d.BootVGA {
		files["boot_vga"] = "1"
	}
	if d.TotalVFs > 0 {
		files["sriov_totalvfs"], files["sriov_numvfs"] = strconv.Itoa(d.TotalVFs), strconv.Itoa(d.NumVFs)
	}
	w.files(dir, files)
	if d.PhysFn != "" {
		w.link(filepath.Join(dir, "physfn"), filepath.Join(dir, "..", d.PhysFn))
	}
}

func (w *writer) usb(dir string, d sysfs.Device) {
	w.files(dir, map[string]string{
		"idVendor": d.Vendor, "idProduct": d.Product, "bDeviceClass": cmp.Or(d.Class, "00"), "bDeviceSubClass": d.Subclass, "bDeviceProtocol": d.Protocol,
		"manufacturer": d.Manufacturer, "product": d.ProductName, "serial": d.Serial,
	})
	if bus, port, onRootHub := strings.Cut(d.PeerPort, "-"); onRootHub {
		w.link(filepath.Join(dir, "port"), filepath.Join(dir, "own-port"))
		w.link(filepath.Join(dir, "own-port/peer"), filepath.Join(w.root, "devices", "usb"+bus+"-port"+port))
	}
	for i, in := range d.Interfaces {
		name := fmt.Sprintf("%s:1.%d", d.Address, cmp.Or(in.Number, i))
		sub := filepath.Join(dir, name)
		w.files(sub, map[string]string{
			"bInterfaceClass": in.Class, "bInterfaceSubClass": in.Subclass, "bInterfaceProtocol": in.Protocol, "interface": in.Name, "modalias": in.Modalias,
		})
		w.driver(sub, d.Bus, in.Driver)
		w.link(filepath.Join(w.root, "bus/usb/devices", name), sub)
	}
}

func (w *writer) driver(dir string, bus sysfs.Bus, name string) {
	if name != "" {
		w.link(filepath.Join(dir, "driver"), filepath.Join(w.root, "bus", string(bus), "drivers", name))
	}
}

// files leaves out empty attributes, as the kernel does.
func (w *writer) files(dir string, files map[string]string) {
	w.err = cmp.Or(w.err, os.MkdirAll(dir, 0o755))
	for name, content := range files {
		if content != "" {
			w.err = cmp.Or(w.err, os.WriteFile(filepath.Join(dir, name), []byte(content+"\n"), 0o644))
		}
	}
}

// link is relative, so that the tree can be mounted elsewhere.
func (w *writer) link(path, target string) {
	rel, err := filepath.Rel(filepath.Dir(path), target)
	w.err = cmp.Or(w.err, err, os.MkdirAll(filepath.Dir(path), 0o755), os.Symlink(rel, path))
}
