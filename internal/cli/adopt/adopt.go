// Package adopt writes a Device and a Rule for one device that a node has reported. It does no I/O.
package adopt

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/hardware/hwids"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/rule"
)

// Request names a device as `hwrules devices` does, and gives it a name.
type Request struct{ Node, Address, Name string }

// Cluster is what is known of all nodes and documents.
type Cluster struct {
	// Devices are by node.
	Devices map[string][]protocol.PresentDevice
	// Documents are the users' own, and Shipped has the shipped Rules and Devices.
	Documents []*ruleset.Document
	Shipped   *ruleset.Set
}

// Adoption is a Device and a Rule of one name.
type Adoption struct {
	Name   string
	Match  []device.Match
	Expose rule.Expose
	// KnownBy says how the device is told from others, and Finds where a container has it.
	KnownBy, Finds string
}

// Adopt returns an error for a device that no pod should have, and for a name that is taken.
func (c Cluster) Adopt(r Request) (Adoption, error) {
	d, err := c.find(r)
	if err != nil {
		return Adoption{}, err
	}
	if why := whyRefused(d); why != "" {
		return Adoption{}, fmt.Errorf("%s on %s cannot be adopted: %s", d.Hardware, r.Node, why)
	}
	if err := c.checkName(r.Name); err != nil {
		return Adoption{}, err
	}
	adoption := Adoption{Name: r.Name}
	adoption.Match, adoption.KnownBy = c.entries(r.Node, d)
	adoption.Expose, adoption.Finds = exposeFor(r.Name, d, c.shippedExpose(d))
	return adoption, nil
}

func (c Cluster) find(r Request) (protocol.PresentDevice, error) {
	var others []string
	for _, d := range c.Devices[r.Node] {
		// lspci leaves the domain out.
		if string(d.Address) == r.Address || (d.Bus == sysfs.PCI && string(d.Address) == "0000:"+r.Address) {
			return d, nil
		}
		if d.IsNotable() {
			others = append(others, strings.TrimRight(fmt.Sprintf("  %s %s", d.Hardware, strings.Join(strings.Fields(string(d.Name)), " ")), " "))
		}
	}
	if len(others) == 0 {
		return protocol.PresentDevice{}, fmt.Errorf("%s has no device at %q, nor any USB device; `hwrules devices --all` lists its others", r.Node, r.Address)
	}
	return protocol.PresentDevice{}, fmt.Errorf("%s has no device at %q. It has these, and `hwrules devices --all` lists the rest:\n%s",
		r.Node, r.Address, strings.Join(others, "\n"))
}

func whyRefused(d protocol.PresentDevice) string {
	switch {
	case d.IsHub:
		return "it is a hub, a controller or a bridge; adopt the devices behind it, one by one"
	case d.HostUse != "":
		return fmt.Sprintf("the node itself may depend on it, since %s; if it does not, write a Device and a Rule yourself", d.HostUse)
	case d.Bus == sysfs.PCI && d.Driver == "":
		return "it has no driver, and so no device nodes; write a Rule whose `driver` loads one"
	case d.Bus == sysfs.Platform:
		return "it is part of the board, and has no ids; write a Device with its `compatible` string, which `hwrules scan` shows"
	}
	return ""
}

// usedInDev are the names that a container's /dev has, or may get from a device.
var usedInDev = strings.Fields("bus console core dri dvb exposed fd full hwrules input mqueue net null ptmx pts random shm snd stderr stdin stdout " +
	"termination-log tty urandom usb vfio zero")

func (c Cluster) checkName(name string) error {
	if !yamldoc.ValidName(name) {
		return fmt.Errorf("invalid name %q; expected %s", name, yamldoc.NameFormat)
	}
	taken := func(format string, args ...any) error {
		return fmt.Errorf("the name %q is taken: %s; choose another", name, fmt.Sprintf(format, args...))
	}
	resource := ruleset.Resource(&rule.Expose{Device: name})
	for _, d := range c.Documents {
		if d.Name == name && (d.Device != nil || d.Rule != nil) {
			return taken("%s has a %s of that name", d.Pos.File, d.Kind)
		}
		if d.Rule != nil && d.Rule.Spec.Expose != nil && ruleset.Resource(d.Rule.Spec.Expose) == resource {
			return taken("Rule %s offers %s", d.Name, resource)
		}
	}
	if _, shipped := c.Shipped.Devices[name]; shipped {
		return taken("yours would replace the shipped Device")
	}
	if slices.Contains(usedInDev, name) {
		return taken("containers have /dev/%s", name)
	}
	return nil
}

// entries go by the serial if that is the device's alone, so that it may move. Otherwise they go by its place.
func (c Cluster) entries(node string, d protocol.PresentDevice) (entries []device.Match, knownBy string) {
	address, onNode := device.Values{string(d.Address)}, device.Values{node}
	switch d.Bus {
	case sysfs.Dev:
		return []device.Match{{Dev: &device.Dev{Path: address}, NodeName: onNode}}, "its name on " + node
	case sysfs.PCI:
		pci := &device.PCI{Vendor: device.Values{string(d.Vendor)}, Product: device.Values{string(d.Product)}, Address: address}
		return []device.Match{{PCI: pci, NodeName: onNode}}, "its slot in " + node
	}
	ids := idsOf(d)
	// A device that loads its firmware may have another serial afterwards.
	bySerial := len(ids) == 1 && c.ownsSerial(d)
	for _, id := range ids {
		entry := device.Match{USB: &device.USB{Vendor: device.Values{id.Vendor}, Product: device.Values{id.Product}}}
		if bySerial {
			entry.USB.Serial = device.Values{string(d.Serial)}
		} else {
			entry.USB.Port, entry.NodeName = address, onNode
		}
		entries = append(entries, entry)
	}
	if bySerial {
		return entries, "its serial, in any port of any node"
	}
	return entries, "its port on " + node + ", for want of a serial of its own, so leave it there"
}

// idsOf returns all the ids that a USB device goes by.
func idsOf(d protocol.PresentDevice) []hwids.USBID {
	id := hwids.USBID{Vendor: string(d.Vendor), Product: string(d.Product)}
	for _, kind := range hwids.FirmwareLoaders {
		if slices.Contains(kind.IDs(), id) {
			return kind.IDs()
		}
	}
	return []hwids.USBID{id}
}

// placeholder matches what makers leave in every device of a batch. Its twin may be bought tomorrow.
var placeholder = regexp.MustCompile(`^(0*1?|0?1234(5(6(78?9?.*)?)?)?|[fF]+)$`)

func (c Cluster) ownsSerial(d protocol.PresentDevice) bool {
	twins := -1
	for _, devices := range c.Devices {
		for _, other := range devices {
			if other.Vendor == d.Vendor && other.Product == d.Product && other.Serial == d.Serial {
				twins++
			}
		}
	}
	// YAML can hold no other text.
	return twins == 0 && utf8.ValidString(string(d.Serial)) && !placeholder.MatchString(string(d.Serial))
}

// shippedExpose returns that of the one shipped Rule which would offer a device, or nil.
func (c Cluster) shippedExpose(d protocol.PresentDevice) *rule.Expose {
	matches := func(name string) bool { return slices.Contains(d.Matches, name) }
	var found []*rule.Expose
	for _, r := range c.Shipped.Rules {
		if e := r.Spec.Expose; e != nil && matches(e.Device) && !slices.ContainsFunc(e.Except, matches) {
			found = append(found, e)
		}
	}
	if len(found) != 1 {
		return nil
	}
	return found[0]
}
