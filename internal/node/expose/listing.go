package expose

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Libraries list the machine's devices in sysfs, and open the first. In a container that may be one which it does not have.
// So a directory of links is mounted over the one that they list.

const (
	// usbListing is what libusb lists, with or without libudev.
	usbListing = "/sys/bus/usb/devices"
	// USBListingDir is mounted as usbListing in each container that has a raw USB node. As in USBLinksDir, and for the same reason,
	// a device's link leads through that device's own mount, and so nowhere in other containers. Hubs are linked directly,
	// since libusb finds a device's ports by them.
	USBListingDir = ".usb-devices"
	// sysfsLinks, within a device's mounted directory, holds the links that lead on to sysfs.
	sysfsLinks = ".sysfs"
	// classListings holds a directory for each of listedClasses, with only the device's own entries.
	classListings = "class"
)

// listedClasses are those that libedgetpu and HailoRT list.
var listedClasses = []string{"apex", "hailo_chardev", "hailo1x"}

// USBListing is a resource's part in USBListingDir.
type USBListing struct {
	// Links holds the targets of the links that it needs, by name.
	Links map[string]string
	// Present holds the address of each USB device of the machine.
	Present map[string]bool
}

// Wanted returns the target of every link that USBListingDir should have, by name.
func (l USBListing) Wanted(existing map[string]string, resource *Resource) map[string]string {
	wanted := map[string]string{}
	for name, target := range existing {
		address, _, _ := strings.Cut(name, ":")
		isOwn, isDirect := strings.HasPrefix(target, resource.ContainerDir()+"/"), !strings.HasPrefix(target, containerDir+"/")
		if !isOwn && (!isDirect || l.Present[address]) {
			wanted[name] = target
		}
	}
	for name, target := range l.Links {
		wanted[name] = target
	}
	return wanted
}

// sysfsEntries returns what usbListing has of a device, by name.
func sysfsEntries(d sysfs.Device, sysPath string) map[string]string {
	entries := map[string]string{d.Address: sysPath}
	for _, in := range d.Interfaces {
		name := fmt.Sprintf("%s:1.%d", d.Address, in.Number)
		entries[name] = path.Join(sysPath, name)
	}
	return entries
}

// awaitedEntry keeps an absent device listed for as long as its port is empty.
// A libusb without udev hears of its return when we do, and drops it for good unless it finds it at once.
func (d Device) awaitedEntry(machine Machine) map[string]string {
	portIsTaken := slices.ContainsFunc(machine.All, func(other sysfs.Device) bool { return samePlace(identityOf(other), d.Identity) })
	if !d.givesRawUSB() || portIsTaken || d.History.SysPath == "" || (machine.Holdings.Current && len(d.Holdings) == 0) {
		return nil
	}
	return map[string]string{d.Address: d.History.SysPath}
}

// newUSBListing returns nil if the scan has not covered that bus.
func newUSBListing(machine Machine) *USBListing {
	if !machine.ScannedUSB {
		return nil
	}
	listing := &USBListing{Links: map[string]string{}, Present: map[string]bool{}}
	for _, d := range machine.All {
		if d.Bus == sysfs.USB {
			listing.Present[d.Address] = true
		}
		if d.IsHub() {
			listing.Links[d.Address] = machine.sysPathOf(d)
		}
	}
	return listing
}

func (r *Resource) addListings(l Layout, d Device) {
	for name, target := range d.sysfsEntries {
		// A container has one of these mounted, depending on whether the rule followed when its pod was admitted.
		for _, mounted := range []string{allNodes, usbNode} {
			l.add(path.Join(d.ID, mounted, sysfsLinks, name), File{Kind: Link, Target: target})
		}
		switch {
		case len(d.rivals) == 0:
			l.USBListing.Links[name] = r.containerDirOf(d, sysfsLinks, name)
		case len(d.Holdings) > 0:
			// A link can lead through only one resource's mount.
			l.USBListing.Links[name] = target
		}
	}
	for _, node := range d.Nodes {
		if slices.Contains(listedClasses, node.Subsystem) {
			target := fmt.Sprintf("/sys/dev/char/%d:%d", node.Major, node.Minor)
			l.add(path.Join(d.ID, classListings, node.Subsystem, path.Base(node.Path)), File{Kind: Link, Target: target})
		}
	}
}

var usbListingMount = Mapping{path.Join(protocol.DevDir, USBListingDir), usbListing}

// classMounts is for a container that has this device alone. HailoRT fails on a link that leads nowhere, so none can be shared.
func (r *Resource) classMounts(d Device) []Mapping {
	var mounts []Mapping
	for _, class := range listedClasses {
		if slices.ContainsFunc(d.Nodes, func(n Node) bool { return n.Subsystem == class }) {
			mounts = append(mounts, Mapping{r.dirOf(d, classListings, class), path.Join("/sys/class", class)})
		}
	}
	return mounts
}
