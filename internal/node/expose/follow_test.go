package expose

import (
	"fmt"
	"testing"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

var followCoral = protocol.Expose{Device: "coral-usb", Nodes: list{"usb"}, Follow: true}

func TestARestartedContainerGetsThePresentNodes(t *testing.T) {
	for path, want := range map[string]names{"": {"/dev/ttyACM3": "166:3"}, "/dev/zigbee": {"/dev/zigbee": "166:3"}} {
		before := stick(1, 2, "A", acm(0))
		m := newMachine(t, protocol.Expose{Path: path}, before)
		c := m.admit("serial-A")
		m.unplug(before)
		if c.start() == nil {
			t.Errorf("it started without its device, and opens %v", c.opens())
		}
		m.plug(stick(2, 3, "B", acm(0)), stick(3, 4, "A", acm(3)))
		must(t, c.start())
		expect(t, "what it opens", c.opens(), want)
	}
}

func TestARunningContainerFollowsEveryNumberOfItsBus(t *testing.T) {
	m := newMachine(t, followCoral, usb(2, 1, 2, "1a6e", "089a"), usb(2, 2, 50, "1a6e", "089a"))
	c := m.admit("usb-2-1")
	for number := uint32(2); number <= 127; number++ {
		if number != 50 {
			m.plug(usb(2, 1, number, "18d1", "9302"))
			expect(t, "what it opens", c.opens(), names{fmt.Sprintf("/dev/bus/usb/002/%03d", number): fmt.Sprint("189:", 127+number)})
		}
	}
	m.unplug(usb(2, 1, 127, "18d1", "9302"))
	expect(t, "what it opens once unplugged", c.opens(), names{})
}

func TestTheCgroupAllowsNoNumberOfAnotherDeviceOrBus(t *testing.T) {
	c := newMachine(t, followCoral, usb(2, 1, 2, "1a6e", "089a"), usb(2, 2, 3, "1a6e", "089a"), usb(2, 3, 4, "046d", "c31c"), usb(1, 1, 2, "046d", "c31c")).admit("usb-2-1")
	want := map[sysfs.Number]bool{}
	for minor := uint32(128); minor < 128+127; minor++ {
		if minor != 130 && minor != 131 {
			want[sysfs.Number{Major: 189, Minor: minor}] = true
		}
	}
	expect(t, "the allowed numbers", c.allowed, want)
	expect(t, "the nodes that the runtime made", c.copied, map[string]File{})
}

func TestADeviceWithASerialIsFollowedToAnotherBus(t *testing.T) {
	before, after := stick(1, 2, "A"), usb(3, 1, 9, "1209", "0001")
	after.Serial = "A"
	m := newMachine(t, protocol.Expose{Follow: true}, before, usb(3, 2, 2, "046d", "c31c"))
	c := m.admit("serial-A")
	m.unplug(before)
	m.plug(after)
	expect(t, "what it opens", c.opens(), names{"/dev/bus/usb/003/009": "189:264"})
}

func TestTwoCoralsInOneContainer(t *testing.T) {
	m := newMachine(t, followCoral, usb(1, 1, 2, "1a6e", "089a"), usb(1, 2, 3, "1a6e", "089a"), usb(1, 3, 4, "1a6e", "089a"))
	c := m.admit("usb-1-1", "usb-1-2")
	m.plug(usb(1, 1, 5, "18d1", "9302"), usb(1, 2, 6, "18d1", "9302"), usb(1, 3, 7, "18d1", "9302"))
	expect(t, "what it opens", c.opens(), names{"/dev/bus/usb/001/005": "189:4", "/dev/bus/usb/001/006": "189:5"})
}

func TestATTYIsFollowedUnderItsPath(t *testing.T) {
	before := stick(1, 2, "A", acm(0))
	m := newMachine(t, protocol.Expose{Nodes: list{"tty"}, Path: "/dev/zigbee/tty", Follow: true}, before)
	c := m.admit("serial-A")
	m.unplug(before)
	m.plug(stick(2, 3, "B", acm(0)))
	expect(t, "what it opens while another stick has the old name", c.opens(), names{})

	// A container that starts meanwhile waits for the device in its own way.
	must(t, c.start())
	m.plug(stick(1, 4, "A", acm(1)))
	expect(t, "what it opens", c.opens(), names{"/dev/zigbee/tty": "166:1"})
}

func TestCanFollowPath(t *testing.T) {
	for path, want := range map[string]bool{
		"/dev/zigbee/tty": true, "/dev/serial/by-id/stick": true,
		"/dev/zigbee": false, "/dev/shm/tty": false, "/dev/bus/usb/001/001": false, "/etc/tty": false,
	} {
		expect(t, path, CanFollowPath(path), want)
	}
}
