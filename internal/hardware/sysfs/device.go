// Package sysfs reads a machine's USB, PCI and device tree devices, and its device nodes, from sysfs.
package sysfs

import "strings"

// Bus is a kind of bus, named as in /sys/bus.
type Bus string

// The buses that are scanned.
const (
	PCI      Bus = "pci"
	Platform Bus = "platform"
	USB      Bus = "usb"
)

// Dev stands in for the bus of a device that is known only by its node, such as /dev/net/tun.
const Dev Bus = "dev"

// Device is one USB device, PCI function, device tree node or file in /dev.
// Ids are lower-case hex without 0x. What sysfs does not say is empty.
type Device struct {
	Bus Bus `json:"bus"`
	// Address is the name in /sys/bus/<bus>/devices: 0000:01:00.0, or for USB the port, 1-1.2. On Dev it is the node's path.
	Address string `json:"address"`
	// Path is the device's directory, below the root that was scanned.
	Path string `json:"-"`

	Vendor  string `json:"vendor"`
	Product string `json:"product"`
	// Class has 6 digits on PCI and 2 on USB.
	Class string `json:"class"`
	// Driver is the bound driver. A USB device's is the generic "usb"; its interfaces have the real ones.
	Driver   string `json:"driver"`
	Modalias string `json:"modalias,omitempty"`
	// IOMMUGroup is empty when the IOMMU is off.
	IOMMUGroup string `json:"iommuGroup,omitempty"`
	// NUMANode is nil when the kernel names none.
	NUMANode *int   `json:"numaNode,omitempty"`
	Nodes    []Node `json:"nodes,omitempty"`

	// Subclass and Protocol go with a USB device's Class.
	Subclass string `json:"subclass,omitempty"`
	Protocol string `json:"protocol,omitempty"`
	// USB only. The strings come from the device, and may hold anything.
	Manufacturer string      `json:"manufacturer,omitempty"`
	ProductName  string      `json:"productName,omitempty"`
	Serial       string      `json:"serial,omitempty"`
	Interfaces   []Interface `json:"interfaces,omitempty"`
	// PeerPort is the address that the device has in the same socket at another speed. A USB 3 socket is a port of two buses.
	PeerPort string `json:"peerPort,omitempty"`

	// PCI only.
	SubsystemVendor  string `json:"subsystemVendor,omitempty"`
	SubsystemProduct string `json:"subsystemProduct,omitempty"`
	BootVGA          bool   `json:"bootVGA,omitempty"`
	// TotalVFs is how many SR-IOV virtual functions it can make, and NumVFs how many it has made.
	TotalVFs int `json:"totalVFs,omitempty"`
	NumVFs   int `json:"numVFs,omitempty"`
	// PhysFn is, for a virtual function, the address of the function that made it.
	PhysFn string `json:"physFn,omitempty"`

	// Platform only.
	Compatible []string `json:"compatible,omitempty"`
}

// SetUSBClass takes 6 hex digits.
func (d *Device) SetUSBClass(digits string) {
	d.Class, d.Subclass, d.Protocol = digits[:2], digits[2:4], digits[4:]
}

// IsHub is true of a root hub too.
func (d Device) IsHub() bool { return d.Bus == USB && d.Class == "09" }

// LeadsToOtherBus is true of PCI bridges and USB controllers.
func (d Device) LeadsToOtherBus() bool {
	return d.Bus == PCI && (strings.HasPrefix(d.Class, "06") || strings.HasPrefix(d.Class, "0c03"))
}

// ShownDriver is the driver that people mean. A USB device's own is always "usb", so it is that of an interface.
func (d Device) ShownDriver() string {
	for _, in := range d.Interfaces {
		if in.Driver != "" {
			return in.Driver
		}
	}
	return d.Driver
}

// Interface is one function of a USB device.
type Interface struct {
	Number   int    `json:"number"`
	Class    string `json:"class"`
	Subclass string `json:"subclass,omitempty"`
	Protocol string `json:"protocol,omitempty"`
	Name     string `json:"name,omitempty"`
	Driver   string `json:"driver,omitempty"`
	Modalias string `json:"modalias,omitempty"`
}

// Node is a file in /dev that belongs to a device.
type Node struct {
	// Subsystem is the kernel's: tty, usb, hidraw, drm, accel, apex…
	Subsystem string `json:"subsystem"`
	// Path begins with /dev/.
	Path string `json:"path"`
	// Own is true for the device's own node, and false for that of a child such as its tty.
	Own bool `json:"own,omitempty"`
	// Interface is the number of the USB interface that the node belongs to, if any.
	Interface *int `json:"interface,omitempty"`
	Number
	// SoundCard is the name by which ALSA knows the card of a control node.
	SoundCard string `json:"-"`
}

// Number is how the kernel and the device cgroup know a node. It is zero where a copied tree does not say.
type Number struct {
	Major uint32 `json:"major,omitempty"`
	Minor uint32 `json:"minor,omitempty"`
}

// IsBlock tells a block device's node from a character device's.
func (n Node) IsBlock() bool { return n.Subsystem == "block" }
