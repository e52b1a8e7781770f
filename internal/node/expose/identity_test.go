package expose

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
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

func TestAStickWithoutASerialKeepsItsIDInAnotherPort(t *testing.T) {
	for _, distinct := range []bool{false, true} {
		m := newMachine(t, protocol.Expose{Path: "/dev/stick", Distinct: distinct}, stick(1, 2, "", acm(0)))
		c := m.admit("usb-1-1")
		m.unplug(stick(1, 2, ""))
		m.plug(stick(3, 3, "", acm(1)))
		must(t, c.start())
		expect(t, "what it opens", c.opens(), names{"/dev/stick": "166:1"})
		m.plug(stick(1, 4, "", acm(0)))
		expect(t, "ids with a twin in its first port", m.ids(), list{"usb-1-1", "usb-1-1_2"})
		expect(t, "its port", m.inventory.Device("usb-1-1").Address, "1-3")
	}
}

func TestATwinThatComesTakesTheIDThatAPodMisses(t *testing.T) {
	m := newMachine(t, protocol.Expose{}, stick(1, 2, ""), stick(2, 3, ""))
	m.hold("app", "usb-1-2-0")
	m.unplug(stick(2, 3, ""))
	m.unplug(stick(1, 2, ""))
	m.plug(stick(3, 4, ""))
	expect(t, "the port of the pod's stick", m.inventory.Device("usb-1-2").Address, "1-3")
}

func TestACoralIsRecognizedInAnotherPortWithoutItsFirmware(t *testing.T) {
	m := newMachine(t, followCoral, usb(1, 1, 2, "1a6e", "089a"))
	m.plug(usb(1, 1, 3, "18d1", "9302"))
	m.unplug(usb(1, 1, 3, "18d1", "9302"))
	m.plug(usb(1, 2, 4, "1a6e", "089a"))
	expect(t, "ids", m.ids(), list{"usb-1-1"})
}

func TestAnOAKCameraStaysOneUnitAcrossItsFirmware(t *testing.T) {
	oak := func(bus, port, number uint32, product, serial string) sysfs.Device {
		d := usb(bus, port, number, "1209", product)
		d.Serial, d.PeerPort = serial, fmt.Sprint(3-bus, "-", port)
		return d
	}
	rootHub := usb(2, 9, 1, "1d6b", "0003")
	m := newMachine(t, followedRaw, oak(1, 1, 2, "2485", "03e72485"), oak(1, 2, 3, "2485", "03e72485"), rootHub)
	c := m.admit("usb-1-1")
	for round := range uint32(2) {
		m.unplug(oak(1, 1, 0, "", ""), oak(1, 2, 0, "", ""))
		m.plug(oak(2, 2, 4+round, "f63b", "MXID2"), oak(2, 1, 7+round, "f63b", "MXID1"))
		expect(t, "what it opens", c.opens(), names{fmt.Sprintf("/dev/bus/usb/002/%03d", 7+round): fmt.Sprint("189:", 134+round)})
		m.unplug(oak(2, 1, 0, "", ""), oak(2, 2, 0, "", ""))
		m.wait(time.Hour)
		m.plug(oak(1, 1, 10+round, "2485", "03e72485"), oak(1, 2, 20+round, "2485", "03e72485"))
	}
	expect(t, "ids", m.ids(), list{"usb-1-1", "usb-1-2"})
}

func TestAnotherModelWithItsOwnSerialIsAnotherDeviceUnlessItComesAtOnce(t *testing.T) {
	m := newMachine(t, protocol.Expose{}, stick(1, 2, "A"))
	m.unplug(stick(1, 2, "A"))
	m.wait(firmwareTime)
	other := usb(1, 1, 3, "1209", "0002")
	other.Serial = "B"
	m.plug(other)
	expect(t, "ids", m.ids(), list{"serial-A", "serial-B"})
}

func TestNoTwoDevicesShareAnIDAndASerialKeepsItsOwn(t *testing.T) {
	serials := []string{"A", "B", "same", "same", "", ""}
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		must(t, seed.Value.Set("1"))
	}
	rapid.Check(t, func(t *rapid.T) {
		r := recognizer{distinct: rapid.Bool().Draw(t, "distinct"), isHeld: func(id string) bool { return len(id)%2 == 0 }, justLeft: func(string) bool { return true }}
		var known []Identity
		for range 12 {
			var present []Identity
			for port, stick := range rapid.SliceOfNDistinct(rapid.IntRange(0, len(serials)+2), 3, 3, rapid.ID).Draw(t, "sticks") {
				if stick < len(serials) {
					present = append(present, Identity{Bus: sysfs.USB, Address: fmt.Sprint("1-", port), Model: "1209:0001", Serial: serials[stick]})
				}
			}
			identities, unplugged := r.identify(present, known)
			known = slices.Concat(identities, unplugged)
			for i, d := range known {
				hasOwnSerial := d.Serial == "A" || d.Serial == "B"
				if hasID(known[:i], d.ID) || hasOwnSerial != (d.ID == "serial-"+d.Serial && d.Serial != "same") {
					t.Fatalf("%+v among %+v", d, known)
				}
			}
		}
	})
}
