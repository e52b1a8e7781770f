// Package ruletest defines the RuleTest document, which `hwrules test` runs.
package ruletest

import "github.com/hwrules/hwrules/pkg/device"

// Kind is a RuleTest's kind.
const Kind = "RuleTest"

// RuleTest says what made-up nodes should get from the other documents. The controller passes it over.
type RuleTest struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Metadata   device.Metadata `json:"metadata"`
	Spec       Spec            `json:"spec"`
}

// Spec holds a RuleTest's cases.
type Spec struct {
	// Cases each describe one node.
	Cases []Case `json:"cases"`
}

// Case is one node, and what it should get.
type Case struct {
	// Name says, in any words, what the case is about.
	Name string `json:"name"`
	// Node holds what differs from a plain amd64 node.
	Node Node `json:"node,omitzero"`
	// Devices are the node's hardware.
	Devices []Device `json:"devices,omitempty"`
	// Expect is compared with what the node gets.
	Expect Expect `json:"expect"`
}

// Node describes a node apart from its devices.
type Node struct {
	// Name is node-1 by default.
	Name string `json:"name,omitempty"`
	// Kernel is a release as uname gives it, and 6.12.0 by default.
	Kernel string `json:"kernel,omitempty"`
	// Arch is amd64 by default.
	Arch string `json:"arch,omitempty"`
	// OSImage is what the kubelet reports, such as Talos (v1.11.0).
	OSImage string `json:"osImage,omitempty"`
	// Labels are added to those of the devices.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are the node's.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Modules are the loaded ones, for a Device that asks for some.
	Modules []string `json:"modules,omitempty"`
	// Conditions are the types of the node's conditions that are True.
	Conditions []string `json:"conditions,omitempty"`
}

// Device has one of usb, pci, platform and dev, with the fields that `hwrules scan` shows.
type Device struct {
	USB      *USB      `json:"usb,omitempty"`
	PCI      *PCI      `json:"pci,omitempty"`
	Platform *Platform `json:"platform,omitempty"`
	Dev      *Dev      `json:"dev,omitempty"`
	// Attributes are files below the device's directory in sysfs, for the checks of its Devices. A counter began at 0.
	Attributes map[string]string `json:"attributes,omitempty"`
}

// USB is a USB device.
type USB struct {
	// Vendor is a hex id.
	Vendor string `json:"vendor"`
	// Product is a hex id.
	Product string `json:"product"`
	// Class is the hex class of the device and of its interfaces.
	Class string `json:"class,omitempty"`
	// Interfaces is how many it has, and 1 by default.
	Interfaces uint8 `json:"interfaces,omitempty"`
	// Port is 1-n by default, for the nth device of the case.
	Port         string `json:"port,omitempty"`
	Serial       string `json:"serial,omitempty"`
	Manufacturer string `json:"manufacturer,omitempty"`
	ProductName  string `json:"productName,omitempty"`
}

// PCI is a PCI function.
type PCI struct {
	// Vendor is a hex id.
	Vendor string `json:"vendor"`
	// Product is a hex id.
	Product string `json:"product"`
	// Class has 2, 4 or 6 hex digits, and is filled up with zeros.
	Class            string `json:"class,omitempty"`
	SubsystemVendor  string `json:"subsystemVendor,omitempty"`
	SubsystemProduct string `json:"subsystemProduct,omitempty"`
	// Address is 0000:0n:00.0 by default, for the nth device of the case.
	Address string `json:"address,omitempty"`
	// TotalVFs is how many virtual functions it can make.
	TotalVFs uint16 `json:"totalVFs,omitempty"`
	// NumVFs is how many it has made.
	NumVFs uint16 `json:"numVFs,omitempty"`
	// PhysicalFunction is, for a virtual function, the address of the one that made it.
	PhysicalFunction string `json:"physicalFunction,omitempty"`
}

// Platform is a device from the device tree.
type Platform struct {
	Compatible []string `json:"compatible"`
}

// Dev is a device node that is on no bus, such as /dev/net/tun.
type Dev struct {
	Path string `json:"path"`
}

// Expect says what a node gets. A field that is left out is not checked, except for held.
type Expect struct {
	// Rules are exactly those that the node gets.
	Rules []string `json:"rules,omitempty"`
	// Held are exactly the rules that cannot be decided or resolved on the node. By default there must be none.
	Held []string `json:"held,omitempty"`
	// Unhealthy are exactly those of the node's rules whose healthy is false.
	Unhealthy []string `json:"unhealthy,omitempty"`
	// Faulty are exactly the addresses of the devices that fail a check.
	Faulty []string `json:"faulty,omitempty"`
	// Images are exactly the images that those rules name there.
	Images []string `json:"images,omitempty"`
	// Pools are exactly those that select the node.
	Pools []string `json:"pools,omitempty"`
	// Modes gives the node's value in some WorkloadModes.
	Modes map[string]string `json:"modes,omitempty"`
	// Labels gives some of the node's labels. An empty value means that the label is absent.
	Labels map[string]string `json:"labels,omitempty"`
	// Resources gives the units that the node offers of some resources. 0 means none.
	Resources map[string]uint32 `json:"resources,omitempty"`
}
