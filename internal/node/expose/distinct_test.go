package expose

import (
	"testing"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

var radios = protocol.Expose{Nodes: list{"tty"}, Distinct: true}

// reboot forgets all but the seniority, and comes up with these devices.
func (m *machine) reboot(devices ...sysfs.Device) {
	fresh := newMachine(m.t, m.resource.Expose)
	m.tree, m.holdings, m.memory = fresh.tree, nil, Memory{Seniority: m.memory.Seniority}
	m.plug(devices...)
}

// offeredPorts goes by addresses, since ids may differ after a reboot.
func (m *machine) offeredPorts() list {
	var ports list
	for _, unit := range m.offered() {
		id, _ := SplitUnitName(unit)
		ports = append(ports, m.inventory.Device(id).Address)
	}
	return ports
}

func TestTheFirstStickKeepsTheResource(t *testing.T) {
	for name, serials := range map[string][2]string{"own serials": {"A", "B"}, "one serial": {"0001", "0001"}, "none": {"", ""}} {
		first, second := stick(2, 2, serials[0], acm(0)), stick(1, 3, serials[1], acm(1))
		m := newMachine(t, radios, first)
		m.plug(second)
		expect(t, name, m.offeredPorts(), list{"1-2"})
		m.reboot(second, first)
		expect(t, name+", after a reboot", m.offeredPorts(), list{"1-2"})
		m.reboot(second)
		expect(t, name+", without the first", m.offeredPorts(), list{})
		m.reboot(stick(3, 3, serials[1], acm(0)))
		expect(t, name+", with the second in another port", m.offeredPorts(), list{})
		m.plug(stick(2, 4, serials[0], acm(1)))
		expect(t, name+", with the first back", m.offeredPorts(), list{"1-2"})
	}
}

func TestTheFirstStickKeepsTheResourceInAnotherPort(t *testing.T) {
	m := newMachine(t, radios, stick(1, 2, "", acm(0)), stick(2, 3, "", acm(1)))
	m.reboot(stick(2, 3, "", acm(0)), stick(4, 4, "", acm(1)))
	expect(t, "ports", m.offeredPorts(), list{"1-4"})
}

func TestAStickThatComesInTheAbsenceOfTheFirstInherits(t *testing.T) {
	m := newMachine(t, radios, stick(1, 2, "A", acm(0)), stick(2, 3, "B", acm(1)))
	m.unplug(stick(1, 2, "A"))
	m.plug(stick(3, 4, "C", acm(0)))
	expect(t, "the heir", m.offeredPorts(), list{"1-3"})
	m.plug(stick(1, 5, "A", acm(2)))
	expect(t, "with the former first beside it", m.offeredPorts(), list{"1-3"})
}

func TestAPodNeverGetsAnotherRadioUnderItsUnit(t *testing.T) {
	other := usb(1, 2, 3, "1209", "0002", acm(1))
	m := newMachine(t, radios, stick(1, 2, "", acm(0)), other)
	m.hold("app", "usb-1-1-0")
	m.unplug(stick(1, 2, ""), other)
	m.plug(usb(1, 1, 4, "1209", "0002", acm(2)))
	expect(t, "whether the pod's unit is usable", m.inventory.Device("usb-1-1").Usable(), false)
	expect(t, "ports", m.offeredPorts(), list{})
}

func TestADistinctCoralStaysOneUnitAcrossItsFirmware(t *testing.T) {
	block := followCoral
	block.Distinct = true
	m := newMachine(t, block, usb(1, 1, 2, "1a6e", "089a"))
	m.hold("frigate", "usb-1-1-0")
	m.plug(usb(1, 1, 3, "18d1", "9302"))
	expect(t, "units", m.offered(), list{"usb-1-1-0"})
}

func TestSticksThatPodsHoldStayServedWhenTheFieldIsAdded(t *testing.T) {
	sticks := []sysfs.Device{stick(1, 2, "A", acm(0)), stick(2, 3, "B", acm(1)), stick(3, 4, "C", acm(2))}
	m := newMachine(t, protocol.Expose{}, sticks...)
	m.hold("one", "serial-B-0")
	m.hold("two", "serial-C-0")
	m.resource.Distinct = true
	m.rescan()
	expect(t, "ports", m.offeredPorts(), list{"1-2", "1-3"})
	m.release("two")
	expect(t, "ports while a pod is replaced", m.offeredPorts(), list{"1-2", "1-3"})
}

func TestAFirstStickThatTheDeviceNoLongerMatchesIsForgotten(t *testing.T) {
	zigbee := usb(1, 1, 2, "10c4", "ea60", acm(0))
	m := newMachine(t, radios, zigbee, stick(2, 3, "B", acm(1)))
	m.memory.Seniority = Seniority{Device: "any", First: []Identity{{ID: "usb-1-1", Bus: sysfs.USB, Address: "1-1", Model: "10c4:ea60"}}, Beside: m.memory.Seniority.First}
	m.rescan()
	expect(t, "ports", m.offeredPorts(), list{"1-2"})
}
