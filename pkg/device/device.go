// Package device defines the Device document, which turns hardware ids into node labels.
// It is apart from package rule so that the feature source links no Kubernetes types.
package device

// APIVersion is the apiVersion of every hwrules document.
const APIVersion = "hwrules.io/v1alpha1"

// Kind is a Device's kind.
const Kind = "Device"

// Metadata names a document.
type Metadata struct {
	// Name is a DNS label of at most 40 characters, unique per kind.
	Name string `json:"name"`
	// Namespace is ignored; tools such as kustomize add it.
	Namespace string `json:"namespace,omitempty"`
	// Labels are for the user's own tools.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are for the user's own tools.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Device names a kind of hardware.
type Device struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   Metadata `json:"metadata"`
	Spec       Spec     `json:"spec"`
}

// Spec says which hardware is meant, and how a node that has it is labelled.
type Spec struct {
	// Match accepts a device that fits any entry.
	Match []Match `json:"match"`
	// Labels are published beside the custom-<name> labels.
	Labels map[string]string `json:"labels,omitempty"`
	// Health holds checks. A device is Faulty, and is not offered to pods, while one of them fails.
	Health []Check `json:"health,omitempty"`
}

// Check says when a device is Faulty. It has one of below, above, equals, notEquals, rises and drops.
type Check struct {
	// Name is a DNS label, by which messages call the check.
	Name string `json:"name"`
	// Attribute is a file below the device's directory in sysfs, or a glob of such files.
	Attribute string `json:"attribute,omitempty"`
	// Line picks the line that begins with this word, and takes the rest of it as the value.
	Line string `json:"line,omitempty"`
	// Below fails when the value is a lower number.
	Below *int `json:"below,omitempty"`
	// Above fails when the value is a higher number.
	Above *int `json:"above,omitempty"`
	// Equals fails when the value is one of these.
	Equals Values `json:"equals,omitempty"`
	// NotEquals fails when the value is none of these.
	NotEquals Values `json:"notEquals,omitempty"`
	// Rises fails once a counter has risen, and until the device is reset or plugged in again.
	Rises bool `json:"rises,omitempty"`
	// Drops fails when the device has left its bus this often within ten minutes. It takes no attribute.
	Drops int `json:"drops,omitempty"`
	// For is how long the check must fail first, such as 10s.
	For string `json:"for,omitempty"`
}

// Values is one value or a list, any of which may fit. A hex id may also be a range, such as 7064-7067.
type Values []string

// Match accepts a device that fits every field. It has one of usb, pci, platform and dev.
type Match struct {
	USB      *USB      `json:"usb,omitempty"`
	PCI      *PCI      `json:"pci,omitempty"`
	Platform *Platform `json:"platform,omitempty"`
	Dev      *Dev      `json:"dev,omitempty"`
	// Except holds entries that veto this one.
	Except []Match `json:"except,omitempty"`
	// With holds entries that must each fit some device of the same node.
	With []Match `json:"with,omitempty"`
	// NodeName limits the entry to these nodes.
	NodeName Values `json:"nodeName,omitempty"`
	// NodeNamePattern limits the entry to nodes whose name fits an unanchored regular expression.
	NodeNamePattern Values `json:"nodeNamePattern,omitempty"`
	// Modules must all be loaded or built in before the entry gives labels.
	Modules Values `json:"modules,omitempty"`
	// Attributes become custom-<name>.<attribute> labels.
	Attributes map[string]string `json:"attributes,omitempty"`
}

// USB describes a USB device.
type USB struct {
	// Vendor is a hex id.
	Vendor Values `json:"vendor,omitempty"`
	// Product is a hex id.
	Product Values `json:"product,omitempty"`
	// Device is another name for product.
	Device Values `json:"device,omitempty"`
	// Class is the hex class of the device or of any of its interfaces: 2 digits, 4 with the subclass, or 6 with the protocol.
	Class Values `json:"class,omitempty"`
	// Serial is exact text.
	Serial Values `json:"serial,omitempty"`
	// Port is exact text, such as 1-1.2.
	Port Values `json:"port,omitempty"`
	// Manufacturer is a case-blind regular expression.
	Manufacturer Values `json:"manufacturer,omitempty"`
	// ProductName is a case-blind regular expression.
	ProductName Values `json:"productName,omitempty"`
	// Interface is the number of an interface that the device has. Pods get the device nodes of that interface alone.
	Interface Values `json:"interface,omitempty"`
}

// PCI describes a PCI function.
type PCI struct {
	// Vendor is a hex id.
	Vendor Values `json:"vendor,omitempty"`
	// Product is a hex id.
	Product Values `json:"product,omitempty"`
	// Device is another name for product.
	Device Values `json:"device,omitempty"`
	// Class is a hex prefix of 2, 4 or 6 digits.
	Class Values `json:"class,omitempty"`
	// SubsystemVendor is a hex id.
	SubsystemVendor Values `json:"subsystemVendor,omitempty"`
	// SubsystemProduct is a hex id.
	SubsystemProduct Values `json:"subsystemProduct,omitempty"`
	// Address is exact text, such as 0000:01:00.0.
	Address Values `json:"address,omitempty"`
	// SRIOV says whether the function can make virtual functions.
	SRIOV *bool `json:"sriov,omitempty"`
	// ActiveVFs says whether the function has made any virtual functions.
	ActiveVFs *bool `json:"activeVFs,omitempty"`
	// VirtualFunction says whether the function is itself a virtual one.
	VirtualFunction *bool `json:"virtualFunction,omitempty"`
	// PhysicalFunction is the address of the function that has made this virtual one.
	PhysicalFunction Values `json:"physicalFunction,omitempty"`
}

// Platform describes a device from the device tree.
type Platform struct {
	// Compatible is one of the device's compatible strings.
	Compatible Values `json:"compatible,omitempty"`
}

// Dev describes a device node by its name, for what is on no bus, such as /dev/net/tun.
type Dev struct {
	// Path is the kernel's name for the node, or a glob such as /dev/dma_heap/*.
	Path Values `json:"path,omitempty"`
}
