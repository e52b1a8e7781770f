package expose

import (
	"strings"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// offered lists the units that are on offer.
func (m *machine) offered() list {
	var units list
	for _, d := range m.inventory.Devices {
		for share, offered := range m.resource.Offered(d) {
			if offered {
				units = append(units, UnitName(d.ID, share))
			}
		}
	}
	return units
}

// beside returns another resource on the same machine. It knows this one's record and holders as they are now.
func (m *machine) beside(block protocol.Expose) *machine {
	other := newMachine(m.t, block)
	other.tree, other.now, other.holdings, other.memory = m.tree, m.now, m.holdings, Memory{Others: []Record{m.memory.Own}}
	other.rescan()
	return other
}

func TestARenamedResourceOffersNothingThatIsStillHeld(t *testing.T) {
	old := newMachine(t, protocol.Expose{Resource: "hwrules.io/old"}, stick(1, 2, "A", acm(0)), stick(2, 3, "B", acm(1)))
	old.hold("app", "serial-A-0")
	m := old.beside(protocol.Expose{Resource: "hwrules.io/new"})
	expect(t, "units", m.offered(), list{"serial-B-0"})
	expect(t, "why", m.inventory.Device("serial-A").Withheld, "pod home/app holds it as hwrules.io/old")
	if m.resource.Admit(m.inventory.Device("serial-A"), []int{0}) == nil {
		t.Error("a kubelet with an old list of units was given the stick")
	}

	// No pod keeps the old record up to date.
	m.unplug(stick(1, 2, "A"))
	m.plug(stick(4, 5, "A", acm(2)))
	expect(t, "units once it has moved", m.offered(), list{"serial-B-0"})
	m.release("app")
	expect(t, "units once it is free", m.offered(), list{"serial-B-0", "serial-A-0"})
}

func TestHoldersThroughAnyResourceCountAgainstShares(t *testing.T) {
	gpu := card("0000:01:00.0", "1209", node("drm", "/dev/dri/renderD128", 226, 128))
	const id = "pci-0000:01:00.0"
	claims := newMachine(t, protocol.Expose{Resource: "hwrules.io/claims", Shares: 4}, gpu)
	for _, pod := range []string{"one", "sharing-its-claim"} {
		claims.holdings = append(claims.holdings, Holding{protocol.Holder{Pod: pod}, "other.hwrules.io", UnitName(DRAName(id), 3)})
	}
	claims.memory.Own.Spec.Rule = "other"
	m := claims.beside(protocol.Expose{Shares: 3})
	expect(t, "units", m.offered(), list{id + "-0", id + "-1"})
	m.hold("a", id+"-2")
	expect(t, "units with a holder of its own", m.offered(), list{id + "-0", id + "-2"})
	expect(t, "whether two more are admitted", m.resource.Admit(m.inventory.Device(id), []int{0, 1}) == nil, false)
	expect(t, "whether one more is", m.resource.Admit(m.inventory.Device(id), []int{1}) == nil, true)
}

func TestLoweringSharesOffersNoUnitBesideTheHeldOnes(t *testing.T) {
	m := newMachine(t, protocol.Expose{Shares: 1}, stick(1, 2, "A", acm(0)))
	m.hold("app", "serial-A-3")
	expect(t, "units", m.offered(), list{})
}

func TestTwoRadiosOfOneStickDoNotOverlapButItsRawNodeDoes(t *testing.T) {
	first, second := acm(0), acm(1)
	first.Interface, second.Interface = new(0), new(1)
	dual := stick(1, 2, "A", first, second)
	dual.Interfaces = []sysfs.Interface{{Class: "ff"}, {Number: 1, Class: "ff"}}
	zwave := newMachine(t, protocol.Expose{Resource: "hwrules.io/zwave", Nodes: list{"/dev/ttyACM0"}}, dual)
	zwave.hold("app", "serial-A-0")
	expect(t, "the other radio", zwave.beside(protocol.Expose{Nodes: list{"/dev/ttyACM1"}}).offered(), list{"serial-A-0"})
	expect(t, "the raw node", zwave.beside(protocol.Expose{Nodes: list{"usb"}}).offered(), list{})
}

func TestADeviceIsWithheldWhileAnotherPodsOldNodeMayLeadToIt(t *testing.T) {
	m := newMachine(t, copiedTTY, stick(1, 2, "A", acm(0)))
	m.hold("app", "serial-A-0")
	m.unplug(stick(1, 2, "A"))
	m.plug(stick(2, 3, "B", acm(0)))
	m.wait(time.Hour)
	expect(t, "units", m.offered(), list{})
	expect(t, "whether the cause names the pod", strings.Contains(m.inventory.Device("serial-B").Withheld, "home/app"), true)
	expect(t, "units of another resource", m.beside(protocol.Expose{Resource: "hwrules.io/other"}).offered(), list{})

	m.plug(stick(1, 4, "A", acm(1)))
	m.wait(staleGrace)
	expect(t, "units once the pod has had time to restart", m.offered(), list{"serial-A-0", "serial-B-0"})
}

func TestAUnitHasOnlyItsOwnDevicesNodes(t *testing.T) {
	passedThrough := card("0000:02:00.0", "1209", node("vfio-dev", "/dev/vfio/devices/vfio0", 511, 0))
	passedThrough.Driver, passedThrough.IOMMUGroup = "vfio-pci", "15"
	port := card("0000:01:00.0", "1209", node("infiniband_verbs", "/dev/infiniband/uverbs0", 231, 192), node("mlx5_core.sf.2", "/dev/infiniband/uverbs1", 231, 193))
	m := newMachine(t, protocol.Expose{}, port, passedThrough, sysfstest.Dev("vfio", "/dev/vfio/15", 243, 0), sysfstest.Dev("misc", "/dev/vfio/vfio", 10, 196))
	expect(t, "units", m.offered(), list{"pci-0000:01:00.0-0"})
	expect(t, "what the port's pod opens", m.admit("pci-0000:01:00.0").opens(), names{"/dev/infiniband/uverbs0": "231:192"})
}

func TestAnIOMMUGroupIsOneDeviceWhicheverFunctionARuleMatches(t *testing.T) {
	function := func(address, vendor, group string) sysfs.Device {
		d := card(address, vendor)
		d.Driver, d.IOMMUGroup = "vfio-pci", group
		return d
	}
	gpus := newMachine(t, protocol.Expose{Device: "amd-gpu", Nodes: list{"vfio"}},
		function("0000:01:00.0", "1002", "15"), function("0000:01:00.1", "1209", "15"), function("0000:02:00.0", "1209", "16"),
		sysfstest.Dev("vfio", "/dev/vfio/15", 243, 0), sysfstest.Dev("vfio", "/dev/vfio/16", 243, 1), sysfstest.Dev("misc", "/dev/vfio/vfio", 10, 196))
	gpus.hold("vm", "pci-0000:01:00.0-0")
	expect(t, "units", gpus.beside(protocol.Expose{Nodes: list{"vfio"}}).offered(), list{"pci-0000:02:00.0-0"})
}
