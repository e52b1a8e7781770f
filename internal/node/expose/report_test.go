package expose

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// hold gives a unit of the machine's resource to a pod.
func (m *machine) hold(pod, unit string) {
	m.holdings = append(m.holdings, Holding{protocol.Holder{Namespace: "home", Pod: pod, Container: "main"}, m.resource.Resource, unit})
	m.rescan()
}

func (m *machine) release(pod string) {
	m.holdings = slices.DeleteFunc(m.holdings, func(h Holding) bool { return h.Pod == pod })
	m.rescan()
}

func (m *machine) wait(d time.Duration) {
	m.now = m.now.Add(d)
	m.rescan()
}

// trouble describes what the report says of the first device that has holders.
func (m *machine) trouble() list {
	var words list
	for _, d := range m.resource.Report(m.inventory, false) {
		if len(d.Holders) == 0 {
			continue
		}
		absence := d.Absence
		if absence == nil {
			absence = &protocol.Absence{}
		}
		for word, is := range map[string]bool{
			"lost": d.Lost, "back": !d.Lost && d.Absence != nil, "settled": absence.Settled, "stale": absence.Stale, "unclaimed": absence.Unclaimed,
			"dead": len(d.DeadNodes) > 0, "taken": slices.ContainsFunc(d.DeadNodes, func(n protocol.DeadNode) bool { return n.Taken }),
		} {
			if is {
				words = append(words, word)
			}
		}
		break
	}
	slices.Sort(words)
	return words
}

func claimed(d sysfs.Device) sysfs.Device {
	d.Interfaces = []sysfs.Interface{{Class: "03", Driver: "usbfs"}}
	return d
}

var (
	copiedTTY   = protocol.Expose{Nodes: list{"tty"}, Path: "/dev/zigbee"}
	followedTTY = protocol.Expose{Nodes: list{"tty"}, Path: "/dev/zwave/tty", Follow: true}
	followedRaw = protocol.Expose{Nodes: list{"usb"}, Follow: true}
)

func TestACopiedTTYIsStaleAfterAReplugEvenUnderItsOldNumber(t *testing.T) {
	m := newMachine(t, copiedTTY, stick(1, 2, "A", acm(0)))
	m.hold("app", "serial-A-0")
	expect(t, "at first", m.trouble(), list{})
	m.unplug(stick(1, 2, "A"))
	expect(t, "unplugged", m.trouble(), list{"dead", "lost"})
	m.wait(time.Minute)
	expect(t, "a minute later", m.trouble(), list{"dead", "lost", "settled"})
	m.plug(stick(1, 3, "A", acm(0)))
	expect(t, "back", m.trouble(), list{"back", "stale"})
	expect(t, "the next scan", m.inventory.NextScan(), m.now.Add(protocol.RecoveryDelay))
	m.wait(protocol.RecoveryDelay)
	expect(t, "when its time is up", m.trouble(), list{"back", "settled", "stale"})

	m.release("app")
	m.hold("next", "serial-A-0")
	expect(t, "for the next pod", m.trouble(), list{})
}

func TestAReplugBetweenTwoScansIsSeen(t *testing.T) {
	m := newMachine(t, copiedTTY, stick(1, 2, "A", acm(0)))
	m.hold("app", "serial-A-0")
	m.plug(stick(1, 3, "A", acm(0)))
	expect(t, "trouble", m.trouble(), list{"back", "stale"})
}

func TestANumberThatGoesToAnotherDeviceIsReportedOnceConfirmed(t *testing.T) {
	for kind, nodes := range map[string][]sysfs.Node{"tty": {acm(0)}, "block": {node("block", "/dev/sda", 8, 0)}} {
		m := newMachine(t, protocol.Expose{Nodes: list{kind}}, stick(1, 2, "A", nodes...))
		m.hold("app", "serial-A-0")
		m.unplug(stick(1, 2, "A"))
		m.plug(usb(1, 2, 3, "046d", "c31c", nodes...))
		expect(t, kind+" at first", m.trouble(), list{"dead", "lost"})
		m.wait(m.inventory.NextScan().Sub(m.now))
		expect(t, kind+" a second later", m.trouble(), list{"dead", "lost", "taken"})
	}
}

func TestAFollowedTTYIsStaleOnlyUnderANumberThatItMayNotOpen(t *testing.T) {
	modem := usb(1, 2, 9, "046d", "c31c", acm(1))
	m := newMachine(t, followedTTY, stick(1, 2, "A", acm(0)), modem)
	m.hold("app", "serial-A-0")
	m.plug(stick(1, 3, "A", acm(2)))
	expect(t, "under a free number", m.trouble(), list{"back"})
	m.unplug(modem)
	m.plug(stick(1, 4, "A", acm(1)))
	expect(t, "under the modem's number", m.trouble(), list{"back", "stale"})
}

func TestANumberIsDeniedOnlyToContainersThatBeganWhileAnotherDeviceHadIt(t *testing.T) {
	modem := usb(1, 2, 9, "046d", "c31c", acm(1))
	m := newMachine(t, followedTTY, stick(1, 2, "A", acm(0)))
	m.hold("app", "serial-A-0")
	came := m.now
	m.plug(modem)
	m.wait(time.Hour)
	m.unplug(modem)
	m.wait(24 * time.Hour)
	m.plug(stick(1, 4, "A", acm(1)))
	absence := m.resource.Report(m.inventory, false)[0].Absence
	expect(t, "the time", []time.Time{absence.StaleFrom, absence.StaleUntil}, []time.Time{came, came.Add(time.Hour)})
}

func TestAStickThatTheRuleCeasesToMatchKeepsItsNumber(t *testing.T) {
	m := newMachine(t, copiedTTY, stick(1, 2, "A", acm(0)))
	m.hold("app", "serial-A-0")
	m.resource.except = append(m.resource.except, m.resource.device)
	m.rescan()
	m.wait(time.Minute)
	expect(t, "trouble", m.trouble(), list{"dead", "lost", "settled"})
}

func TestAHolderFromBeforeFollowStillHasCopies(t *testing.T) {
	m := newMachine(t, copiedTTY, stick(1, 2, "A", acm(0)))
	m.hold("app", "serial-A-0")
	m.resource.Path, m.resource.Follow = followedTTY.Path, true
	m.rescan()
	m.plug(stick(1, 3, "A", acm(1)), usb(1, 2, 9, "046d", "c31c", acm(0)))
	m.wait(takenDelay)
	expect(t, "for the earlier pod", m.trouble(), list{"back", "dead", "stale", "taken"})
	m.release("app")
	m.hold("next", "serial-A-0")
	m.plug(stick(1, 4, "A", acm(2)))
	expect(t, "for the next pod", m.trouble(), list{"back"})
}

func TestOnlyAHarmlessAbsenceLapses(t *testing.T) {
	for _, c := range []struct {
		block protocol.Expose
		want  list
	}{{followedTTY, list{}}, {copiedTTY, list{"back", "settled", "stale"}}} {
		m := newMachine(t, c.block, stick(1, 2, "A", acm(0)))
		m.hold("app", "serial-A-0")
		m.plug(stick(1, 3, "A", acm(0)))
		m.wait(time.Hour)
		expect(t, "trouble at "+c.block.Path, m.trouble(), c.want)
	}
}

func TestAClaimIsMissedUntilItIsMadeAgain(t *testing.T) {
	m := newMachine(t, followedRaw, claimed(stick(1, 2, "A")))
	m.hold("nut", "serial-A-0")
	// The kernel ends the claim a moment before the device goes.
	m.plug(stick(1, 2, "A"))
	m.unplug(stick(1, 2, "A"))
	m.plug(stick(1, 3, "A"))
	m.plug(stick(1, 4, "A"))
	m.wait(protocol.RecoveryDelay)
	expect(t, "after two replugs", m.trouble(), list{"back", "settled", "unclaimed"})
	m.plug(claimed(stick(1, 4, "A")))
	m.plug(stick(1, 4, "A"))
	expect(t, "after a short claim", m.trouble(), list{"back", "settled"})

	m.wait(time.Minute)
	m.plug(stick(1, 5, "A"))
	expect(t, "when the last claim was long ago", m.trouble(), list{"back"})
}

func TestAFollowedDeviceWithoutASerialIsStaleOnAnotherBus(t *testing.T) {
	m := newMachine(t, followedRaw, stick(1, 2, ""))
	m.hold("app", "usb-1-1-0")
	m.unplug(stick(1, 2, ""))
	m.plug(stick(2, 3, ""))
	expect(t, "in another port", m.trouble(), list{"back"})
	m.unplug(stick(2, 3, ""))
	m.plug(usb(2, 1, 2, "1209", "0001"))
	expect(t, "on another bus", m.trouble(), list{"back", "stale"})
}

func TestACardIsReportedWithItsHoldersOnlyOnceItIsLost(t *testing.T) {
	gpu := card("0000:01:00.0", "1209", node("accel", "/dev/accel/accel0", 261, 0))
	m := newMachine(t, protocol.Expose{}, gpu)
	idle := m.resource.Report(m.inventory, false)
	m.hold("job", "pci-0000:01:00.0-0")
	expect(t, "the report of a busy card", m.resource.Report(m.inventory, false), idle)
	m.plug(card("0000:01:00.0", "1209"))
	expect(t, "without its driver", m.trouble(), list{"dead", "lost"})
	m.plug(gpu)
	expect(t, "with the same node again", m.trouble(), list{"back"})
}

func TestTheSharedNodeOfVFIOLeadsToNoOtherDevice(t *testing.T) {
	function := card("0000:01:00.0", "1209")
	function.Driver, function.IOMMUGroup = "vfio-pci", "7"
	group := sysfstest.Dev("vfio", "/dev/vfio/7", 243, 0)
	m := newMachine(t, protocol.Expose{ForVMs: true}, function, group, sysfstest.Dev("misc", "/dev/vfio/vfio", 10, 196))
	m.hold("vm", "pci-0000:01:00.0-0")
	m.unplug(function, group)
	m.wait(time.Minute)
	expect(t, "trouble", m.trouble(), list{"dead", "lost", "settled"})
}

func TestAFlappingDeviceKeepsItsHistorySmall(t *testing.T) {
	m := newMachine(t, protocol.Expose{Nodes: list{"tty"}}, stick(1, 2, "A", acm(0)))
	m.hold("app", "serial-A-0")
	for i := range uint32(100) {
		m.now = m.now.Add(time.Second)
		m.plug(stick(1, 3+i, "A", acm((i+1)%2)))
		expect(t, fmt.Sprint("whether it has settled after flap ", i), slices.Contains(m.trouble(), "settled"), false)
	}
	expect(t, "dead nodes", len(m.inventory.Device("serial-A").History.Dead), 2)
}

func TestAnUnpluggedDeviceThatNobodyHoldsIsNotReported(t *testing.T) {
	m := newMachine(t, copiedTTY, stick(1, 2, "A", acm(0)))
	m.unplug(stick(1, 2, "A"))
	expect(t, "the report", m.resource.Report(m.inventory, false), []protocol.ServedDevice{})
}
