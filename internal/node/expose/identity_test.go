package expose

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

func (m *machine) ids() []string {
	var ids []string
	for _, d := range m.inventory.Devices {
		ids = append(ids, d.ID)
	}
	return slices.Sorted(slices.Values(ids))
}

func TestASerialKeepsItsIDInAnyPort(t *testing.T) {
	before := stick(1, 2, "A", acm(0))
	m := newMachine(t, protocol.Expose{}, before)
	m.unplug(before)
	m.plug(stick(1, 3, "B", acm(0)), stick(4, 4, "A", acm(1)))
	expect(t, "ids", m.ids(), list{"serial-A", "serial-B"})
	expect(t, "the port of A", m.inventory.Device("serial-A").Address, "1-4")
}

func TestTwinsAreToldApartByPort(t *testing.T) {
	a, b := stick(1, 2, "0001", acm(0)), stick(2, 3, "0001", acm(1))
	m := newMachine(t, protocol.Expose{}, a, b)
	m.unplug(a, b)
	m.plug(a)
	expect(t, "twins from the start", m.ids(), list{"usb-1-1", "usb-1-2"})

	m = newMachine(t, protocol.Expose{}, a)
	m.plug(b)
	m.unplug(a)
	expect(t, "whether the twin took the first one's id", m.inventory.Device("serial-0001").Usable(), false)
	m.plug(a)
	expect(t, "a later twin", m.ids(), list{"serial-0001", "usb-1-2"})
}

func TestFirmwareThatBringsASerialKeepsTheID(t *testing.T) {
	m := newMachine(t, protocol.Expose{}, stick(1, 2, ""))
	running := stick(1, 3, "A")
	running.Product = "0002"
	m.plug(running)
	expect(t, "ids", m.ids(), list{"usb-1-1"})
}

func TestADeviceWithoutASerialNeverTakesASerialsID(t *testing.T) {
	m := newMachine(t, protocol.Expose{}, stick(1, 2, "A"))
	m.plug(usb(1, 1, 3, "1209", "0002"))
	expect(t, "whether A seems to be there", m.inventory.Device("serial-A").Usable(), false)
	m.plug(stick(2, 4, "A"))
	expect(t, "the port of A", m.inventory.Device("serial-A").Address, "1-2")
}

func TestAnySerialMakesAPlainID(t *testing.T) {
	for _, serial := range []string{strings.Repeat("\xff\n$(x)", 40), "../../x", "a/b", "a b"} {
		if id := newMachine(t, protocol.Expose{}, stick(1, 2, serial)).ids()[0]; !plainID.MatchString(id) {
			t.Errorf("%q gave %q", serial, id)
		}
	}
}

func TestOnlyTheLatestUnpluggedDevicesAreRemembered(t *testing.T) {
	m := newMachine(t, protocol.Expose{})
	for i := range maxUnplugged + 2 {
		m.plug(stick(1, 2, fmt.Sprint(i)))
	}
	expect(t, "how many", len(m.ids()), maxUnplugged+1)
	expect(t, "whether the first is among them", slices.Contains(m.ids(), "serial-0"), false)
}
