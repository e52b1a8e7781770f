package protocol

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/hwids"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

// A node tells the cluster of its devices without an API token. Each rule's pod leaves a RuleReport in ReportsDir.
// The source puts those into the NodeReport, which NFD publishes in the node's NodeFeature.

// ReportsDir is the same on the host. It lies in NFD's features.d, because a sidecar in NFD's chart can be given no other
// volume. NFD reads no hidden directory, and a rule's pod mounts only this one.
const (
	ReportsDir          = "/etc/kubernetes/node-feature-discovery/features.d/" + ReportsInFeatureDir
	ReportsInFeatureDir = ".hwrules/reports"
)

// RecoveryDelay is how long a program has to pick up a device that has come back.
const RecoveryDelay = 30 * time.Second

// NodeReport is what is plugged into a node, and what its rules make of that.
type NodeReport struct {
	Version int    `json:"version"`
	Node    string `json:"node"`
	BootID  string `json:"bootID"`
	// Expires is set only while NeedsAttention, since each renewal is a write to the API server.
	Expires time.Time       `json:"expires,omitzero"`
	Devices []PresentDevice `json:"devices,omitempty"`
	Rules   []RuleReport    `json:"rules,omitempty"`
	// Problems say what the source had to leave out.
	Problems []Text `json:"problems,omitempty"`
}

// Hardware says which device is meant.
type Hardware struct {
	Bus     sysfs.Bus `json:"bus"`
	Address Text      `json:"address"`
	Vendor  Text      `json:"vendor,omitempty"`
	Product Text      `json:"product,omitempty"`
	Serial  Text      `json:"serial,omitempty"`
}

// HardwareOf names a scanned device.
func HardwareOf(d sysfs.Device) Hardware {
	return Hardware{Bus: d.Bus, Address: Text(d.Address), Vendor: Text(d.Vendor), Product: Text(d.Product), Serial: Text(d.Serial)}
}

// SamePlace reports whether two devices have one address.
func (h Hardware) SamePlace(other Hardware) bool {
	return h.Bus == other.Bus && h.Address == other.Address
}

// Fingerprint is the same for a device in any port of any node, and for its twins.
func (h Hardware) Fingerprint() string {
	return fmt.Sprintf("%.3x", sha256.Sum256(fmt.Appendf(nil, "%s:%s:%s", h.Vendor, h.Product, h.Serial.Encoded())))
}

// String names a device in a message, and is safe to print.
func (h Hardware) String() string {
	switch address := h.Address.Encoded(); {
	case h.Vendor == "":
		return fmt.Sprintf("%q", string(h.Address))
	case h.Serial == "":
		return fmt.Sprintf("%s (%s:%s)", address, h.Vendor.Encoded(), h.Product.Encoded())
	default:
		return fmt.Sprintf("%s (%s:%s, serial %.64q)", address, h.Vendor.Encoded(), h.Product.Encoded(), string(h.Serial))
	}
}

// PresentDevice is a device that the source has found.
type PresentDevice struct {
	Hardware
	Name   Text `json:"name,omitempty"`
	Driver Text `json:"driver,omitempty"`
	IsHub  bool `json:"hub,omitempty"`
	// Nodes are listed only for USB devices, since finding those of every network card would slow each scan.
	Nodes []Text `json:"nodes,omitempty"`
	// Classes are those of a USB device's interfaces.
	Classes []Text `json:"classes,omitempty"`
	// HostUse says how the node itself uses it.
	HostUse Text `json:"hostUse,omitempty"`
	// Matches are the names of Devices.
	Matches []string `json:"matches,omitempty"`
	Health
}

// IsNotable reports whether a device is one that people have plugged in, or that a Device matches.
func (d PresentDevice) IsNotable() bool {
	return len(d.Matches) > 0 || (d.Bus == sysfs.USB && !d.IsHub)
}

// Present describes a scanned device.
func Present(d sysfs.Device, uses sysfs.HostUses, matches []string) PresentDevice {
	present := PresentDevice{
		Hardware: HardwareOf(d), Name: Text(hwids.Names{}.Of(d)), Driver: Text(d.ShownDriver()), IsHub: d.IsHub() || d.LeadsToOtherBus(),
		HostUse: Text(uses.Of(d)), Matches: matches,
	}
	for _, in := range d.Interfaces {
		if !slices.Contains(present.Classes, Text(in.Class)) {
			present.Classes = append(present.Classes, Text(in.Class))
		}
	}
	for _, node := range d.Nodes {
		present.Nodes = append(present.Nodes, Text(node.Path))
	}
	return present
}

// RuleReport is what one rule's pod serves. Its times are by the node's clock, as are those in a pod's status.
type RuleReport struct {
	Rule   string `json:"rule"`
	BootID string `json:"bootID"`
	// Device is the name of the exposed Device.
	Device  string         `json:"device"`
	Devices []ServedDevice `json:"devices,omitempty"`
	// HoldersUnknown says why the kubelet could not be asked which pods hold the devices.
	HoldersUnknown Text `json:"holdersUnknown,omitempty"`
	// SpecUnreadSince is when a DRA driver wrote a CDI spec that no runtime has read.
	SpecUnreadSince time.Time `json:"specUnreadSince,omitzero"`
}

// ServedDevice is a device of a resource. One that is gone is listed only while it is missed.
type ServedDevice struct {
	Hardware
	// Before is the ids and serial that it had before it loaded its firmware, and has again in another socket.
	Before   *Hardware `json:"before,omitempty"`
	Resource string    `json:"resource"`
	Nodes    []Text    `json:"nodes,omitempty"`
	// Lost means that it is unplugged, or has lost its nodes.
	Lost bool `json:"lost,omitempty"`
	// Withheld says why no further pod is given a device that is there.
	Withheld Text `json:"withheld,omitempty"`
	// Faulty says that the cause is a check which it fails. Its holders are then without a device too.
	Faulty bool `json:"faulty,omitempty"`
	// PassedOver says that the cause is another device, which has a distinct rule's resource.
	PassedOver bool `json:"passedOver,omitempty"`
	// Holders are listed for USB devices, and for others only once something has happened to them.
	Holders []Holder `json:"holders,omitempty"`
	// ArrivedAt is when the rule's pod found it, or found it back.
	ArrivedAt time.Time `json:"arrivedAt,omitzero"`
	// Absence is the last one that its holders have been through, if any.
	Absence *Absence `json:"absence,omitempty"`
	// DeadNodes are those that containers may have copies of, and that the device no longer has.
	DeadNodes []DeadNode `json:"deadNodes,omitempty"`
}

// Holder is a container that has been given a device. The kubelet does not give the pod's UID.
type Holder struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Container string `json:"container"`
}

// Absence is a time in which a device was away. It ends at the device's ArrivedAt.
type Absence struct {
	LeftAt time.Time `json:"leftAt"`
	// Settled means that the device has been away, or has been back, for RecoveryDelay. The node keeps that time,
	// so that no two clocks are compared.
	Settled bool `json:"settled,omitempty"`
	// Stale means that a container which began before the device's return cannot reach it. StaleFrom and StaleUntil may narrow that.
	Stale      bool      `json:"stale,omitempty"`
	StaleFrom  time.Time `json:"staleFrom,omitzero"`
	StaleUntil time.Time `json:"staleUntil,omitzero"`
	// Unclaimed means that a program had claimed the device through libusb, and that none has since.
	Unclaimed bool `json:"unclaimed,omitempty"`
}

// DeadNode is in each container that began between From and Until.
type DeadNode struct {
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
	// Taken means that the kernel has given its number to another device.
	Taken bool `json:"taken,omitempty"`
}

// LostDevices counts the devices that are gone while a pod holds them.
func (r RuleReport) LostDevices() int {
	count := 0
	for _, d := range r.Devices {
		if d.Lost && len(d.Holders) > 0 {
			count++
		}
	}
	return count
}

// NeedsAttention reports whether a pod may be without its device, a device is withheld, or the holders are unknown.
func (r RuleReport) NeedsAttention() bool {
	return r.HoldersUnknown != "" || slices.ContainsFunc(r.Devices, func(d ServedDevice) bool {
		mayLackCDI := !r.SpecUnreadSince.IsZero() && len(d.Holders) > 0
		return d.Absence != nil || len(d.DeadNodes) > 0 || d.Withheld != "" || mayLackCDI
	})
}

// NeedsAttention reports whether the controller and `status` should read the report.
func (r NodeReport) NeedsAttention() bool {
	return len(r.Problems) > 0 || slices.ContainsFunc(r.Devices, PresentDevice.IsTroubled) || slices.ContainsFunc(r.Rules, RuleReport.NeedsAttention)
}
