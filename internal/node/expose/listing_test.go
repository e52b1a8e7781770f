package expose

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// lists returns where each link of the container's /sys/bus/usb/devices ends, leaving out interfaces and those that lead nowhere.
func (c *container) lists() names {
	listed := names{}
	if !slices.Contains(c.allocation.Mounts, usbListingMount) {
		return nil
	}
	for name, target := range c.resource.Layout(c.inventory).USBListing.Wanted(nil, c.resource) {
		if strings.HasPrefix(target, containerDir) {
			target = c.mounted()[target].Target
		}
		if target != "" && !strings.Contains(name, ":") {
			listed[name] = target
		}
	}
	return listed
}

func TestAContainerListsOnlyHubsAndItsOwnUSBDevices(t *testing.T) {
	hub := usb(1, 3, 9, "05e3", "0610")
	hub.Class = "09"
	for _, follow := range []bool{false, true} {
		m := newMachine(t, protocol.Expose{Follow: follow}, stick(1, 2, ""), stick(2, 3, ""), hub, usb(1, 4, 5, "046d", "c31c"))
		expect(t, "what it lists", m.admit("usb-1-2").lists(), names{"1-2": "/sys/devices/usb/1-2", "1-3": "/sys/devices/usb/1-3"})
	}
}

func TestAnAbsentDeviceStaysListedUntilItsPortIsTaken(t *testing.T) {
	m := newMachine(t, followedRaw, stick(1, 2, "A"))
	c := m.admit("serial-A")
	m.hold("app", "serial-A-0")
	m.unplug(stick(1, 2, "A"))
	expect(t, "while its port is empty", c.lists(), names{"1-1": "/sys/devices/usb/1-1"})
	m.plug(usb(1, 1, 3, "046d", "c31c"))
	expect(t, "with a keyboard there", c.lists(), names{})
	m.plug(stick(2, 4, "A"))
	expect(t, "in another port", c.lists(), names{"1-2": "/sys/devices/usb/1-2"})
}

func TestAResourceLeavesTheLinksOfADeviceThatIsHeldThroughAnother(t *testing.T) {
	old := newMachine(t, protocol.Expose{Resource: "hwrules.io/old", Follow: true}, stick(1, 2, "A"))
	old.hold("app", "serial-A-0")
	existing := old.resource.Layout(old.inventory).USBListing.Links
	m := old.beside(followedRaw)
	layout := m.resource.Layout(m.inventory)
	expect(t, "links in sysfs", layout.USBListing.Wanted(existing, m.resource), existing)
	expect(t, "its own links in /dev/bus/usb", layout.USBLinks, names{})
}

func TestAContainerWithOneAcceleratorListsNoOther(t *testing.T) {
	apex := func(address string, number uint32) sysfs.Device {
		return card(address, "1209", node("apex", "/dev/apex_"+string('0'+rune(number)), 120, number))
	}
	m := newMachine(t, protocol.Expose{}, apex("0000:01:00.0", 0), apex("0000:02:00.0", 1))
	listed := names{}
	for name, file := range m.admit("pci-0000:02:00.0").mounted() {
		if path.Dir(name) == "/sys/class/apex" {
			listed[path.Base(name)] = file.Target
		}
	}
	expect(t, "/sys/class/apex", listed, names{"apex_1": "/sys/dev/char/120:1"})
	expect(t, "the mounts of a container with both", m.admit("pci-0000:01:00.0", "pci-0000:02:00.0").allocation.Mounts, []Mapping{})
}

func TestVariablesKeepADevicesTextAsText(t *testing.T) {
	m := newMachine(t, protocol.Expose{Resource: "example.com/my-stick", Path: "/dev/stick"}, stick(1, 2, "a,b\n$(HOME) \x1b'", acm(0)), stick(2, 3, "", acm(1)))
	expect(t, "variables", m.resource.Environment(m.inventory.Devices), names{
		"EXAMPLE_COM_MY_STICK_SERIAL": "a%2Cb%0A%24%28HOME%29%20%1B%27,", "EXAMPLE_COM_MY_STICK_ADDRESS": "1-1,1-2", "EXAMPLE_COM_MY_STICK_NODES": "/dev/stick,/dev/ttyACM1",
	})
}
