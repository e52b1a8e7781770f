package expose

import (
	"testing"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/device"
)

// takeOver gives the machine another rule, which takes the device with the serial A.
func (m *machine) takeOver(nodes ...string) *machine {
	taker := m.beside(protocol.Expose{Resource: "hwrules.io/mine", TakeOver: true, Nodes: nodes, Shares: 2})
	taker.resource.spec.Rule = "mine"
	taker.serving(device.Match{USB: &device.USB{Serial: device.Values{"A"}}})
	m.others = []*Resource{m.resource, taker.resource}
	m.rescan()
	return taker
}

func TestADeviceIsTakenOverOnceItsHolderHasGone(t *testing.T) {
	wide := newMachine(t, protocol.Expose{Shares: 2}, stick(1, 2, "A", acm(0)), stick(2, 3, "B", acm(1)))
	wide.hold("app", "serial-A-0")
	taker := wide.takeOver()
	expect(t, "the wide rule's units", wide.offered(), list{"serial-A-0", "serial-B-0", "serial-B-1"})
	expect(t, "why", wide.inventory.Device("serial-A").Withheld, "rule mine takes it over")
	expect(t, "what the holder still opens", wide.admit("serial-A").opens(), names{"/dev/ttyACM0": "166:0"})
	expect(t, "the taker's units", taker.offered(), list{})

	wide.release("app")
	taker.release("app")
	expect(t, "the wide rule's units afterwards", wide.offered(), list{"serial-B-0", "serial-B-1"})
	expect(t, "the taker's afterwards", taker.offered(), list{"serial-A-0", "serial-A-1"})

	wide.others = nil
	wide.rescan()
	expect(t, "the wide rule's units without the taker", len(wide.offered()), 4)
}

func TestWhatATakeOverTakes(t *testing.T) {
	webcam := stick(1, 2, "A", node("video4linux", "/dev/video0", 81, 0), node("sound", "/dev/snd/controlC1", 116, 2))
	for name, c := range map[string]struct {
		wide, taken list
		entry       *device.Match
		device      sysfs.Device
		isLeft      bool
	}{
		"the same node":               {wide: list{"video4linux"}, taken: list{"video4linux"}, device: webcam},
		"not another part":            {wide: list{"sound"}, taken: list{"video4linux"}, device: webcam, isLeft: true},
		"a raw node that reaches it":  {wide: list{"usb"}, taken: list{"video4linux"}, device: webcam},
		"all that a raw node reaches": {wide: list{"sound"}, taken: list{"usb"}, device: webcam},
		"a node by its path":          {entry: new(byPath("/dev/video*")), taken: list{"usb"}, device: webcam},
		"one that awaits its driver":  {wide: list{"usb"}, taken: list{"tty"}, device: stick(1, 2, "A")},
	} {
		t.Run(name, func(t *testing.T) {
			wide := newMachine(t, protocol.Expose{Nodes: c.wide}, c.device)
			if c.entry != nil {
				wide.serving(*c.entry)
			}
			expect(t, "units before", len(wide.offered()), 1)
			wide.takeOver(c.taken...)
			expect(t, "whether it is left", len(wide.offered()) == 1, c.isLeft)
		})
	}
}

func TestATakenTwinIsNotMistakenForAHeldOne(t *testing.T) {
	for _, distinct := range []bool{false, true} {
		for _, seenBefore := range []bool{false, true} {
			held, twin := stick(1, 2, "", acm(0)), stick(2, 3, "", acm(1))
			wide := newMachine(t, protocol.Expose{Distinct: distinct}, held)
			wide.hold("app", "usb-1-1-0")
			wide.others = []*Resource{wide.takeOver().serving(device.Match{USB: &device.USB{Port: device.Values{"1-2"}}}).resource}
			if seenBefore {
				wide.plug(twin)
			}
			wide.unplug(held)
			wide.plug(twin)
			expect(t, "the held device's nodes", wide.inventory.Device("usb-1-1").Nodes, []Node{})
			wide.plug(stick(3, 4, "", acm(0)))
			expect(t, "its port once it is back", wide.inventory.Device("usb-1-1").Address, "1-3")
		}
	}
}

func TestTakingADistinctRulesFirstDevicePromotesNoOther(t *testing.T) {
	wide := newMachine(t, protocol.Expose{Distinct: true}, stick(1, 2, "A", acm(0)))
	wide.plug(stick(2, 3, "B", acm(1)))
	wide.takeOver()
	expect(t, "units", wide.offered(), list{})
	wide.others = nil
	wide.rescan()
	expect(t, "units without the taker", wide.offered(), list{"serial-A-0"})
}
