package apply

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/device"
)

func nic(address string) sysfs.Device {
	d := function(address, "0200", "ice", address)
	d.TotalVFs = 4
	return d
}

// splits returns a rule whose Device goes by the vendor, and so matches the virtual functions too.
func splits(rule string, count int) protocol.Spec {
	return protocol.Spec{
		Rule:  rule,
		State: protocol.State{HostState: fmt.Sprint("vfs", count), SRIOV: &protocol.SRIOV{Device: "nic", NumVFs: count}},
		Devices: map[string]device.Spec{
			"nic": {Match: []device.Match{{PCI: &device.PCI{Vendor: device.Values{"10de"}}}}},
			"vf":  {Match: []device.Match{{PCI: &device.PCI{VirtualFunction: new(true), PhysicalFunction: device.Values{card}}}}},
		},
	}
}

func splitsForVMs(rule string, count int) protocol.Spec {
	spec := splits(rule, count)
	spec.HostState, spec.VFIO = spec.HostState+"vfio", &protocol.VFIO{Device: "vf"}
	return spec
}

func makes(count int) []string { return []string{fmt.Sprint("sriov_numvfs ", count)} }

func (m *machine) setVFsByHand(address string, count int) {
	m.must(m.setNumVFs(address, 0))
	m.must(m.setNumVFs(address, count))
}

func TestTheLifeOfVirtualFunctions(t *testing.T) {
	m := newMachine(t, nic(card))
	m.converge(splits("nic", 2)).is(protocol.Done, makes(2)...)
	m.converge(splits("nic", 2)).is(protocol.Done)
	m.wantNoDrift(splits("nic", 2))

	m.converge(splits("nic", 4)).is(protocol.NeedsSlot).says("the 2 virtual functions of " + card + " must be removed")
	m.displace(splits("nic", 4)).is(protocol.Done, slices.Concat(makes(0), makes(4))...)

	m.setVFsByHand(card, 0)
	m.wantDrift(splits("nic", 4), "has 0 virtual functions in place of 4")
	m.converge(splits("nic", 4)).is(protocol.Done, makes(4)...)

	// The grant of the last slot does not cover this.
	m.setVFsByHand(card, 1)
	m.converge(splits("nic", 4)).is(protocol.NeedsSlot)

	m.boot(nic(card))
	m.converge(splits("nic", 4)).is(protocol.Done, makes(4)...)
	m.plug(nic(second))
	m.wantDrift(splits("nic", 4), "a matching device was added: "+second)
	m.converge(splits("nic", 4)).is(protocol.Done, makes(4)...)

	m.undo("nic", protocol.Task{}).is(protocol.NeedsSlot)
	m.undo("nic", protocol.Task{Slot: true}).is(protocol.Done, slices.Concat(makes(0), makes(0))...)
	m.setVFsByHand(card, 4)
	m.converge(splits("nic", 4)).is(protocol.Failed).says("hwrules did not make")
}

func (m *machine) setPort(address, operstate string) {
	m.write(m.Sys, "bus/pci/devices/"+address+"/net/eth0/operstate", operstate+"\n")
}

func TestOnlyTheFirstFunctionsOfAPortThatIsUpTakeASlot(t *testing.T) {
	m := newMachine(t, nic(card))
	m.setPort(card, "up")
	m.converge(splits("nic", 2)).is(protocol.NeedsSlot).says("may reset its port eth0")
	m.displace(splits("nic", 2)).is(protocol.Done, makes(2)...)

	m.boot(nic(card))
	m.setPort(card, "up")
	m.converge(splits("nic", 2)).is(protocol.Done, makes(2)...)

	m.plug(nic(second))
	m.setPort(second, "unknown")
	m.converge(splits("nic", 2)).is(protocol.NeedsSlot).says(second)

	m.undo("nic", protocol.Task{Slot: true}).is(protocol.Done, makes(0)...)
	m.converge(splits("nic", 2)).is(protocol.NeedsSlot).says(card)
}

func TestFunctionsThatTookNoSlotNeedNoneAfterABoot(t *testing.T) {
	for _, byAnEarlierRelease := range []bool{false, true} {
		m := newMachine(t, nic(card))
		m.setPort(card, "down")
		m.converge(splits("nic", 2)).is(protocol.Done, makes(2)...)
		if m.setPort(card, "up"); byAnEarlierRelease {
			m.must(os.Remove(filepath.Join(m.Records.StateDir, "lasting.json")))
			m.converge(splits("nic", 2)).is(protocol.Done)
		}
		m.boot(nic(card))
		m.setPort(card, "up")
		m.converge(splits("nic", 2)).is(protocol.Done, makes(2)...)
	}
}

// The flags of an Ethernet port before and after "ip link set up".
const disabled, enabled = "0x1002", "0x1003"

// setFlags leaves the port without a link.
func (m *machine) setFlags(flags string) {
	m.setPort(card, "down")
	m.write(m.Sys, "bus/pci/devices/"+card+"/net/eth0/flags", flags+"\n")
}

func withPort(t *testing.T, driver, flags string) *machine {
	d := nic(card)
	d.Driver = driver
	m := newMachine(t, d)
	m.setFlags(flags)
	return m
}

const enableIt = "ip link set eth0 up"

func TestADriverThatNeedsItsPortEnabledIsRefusedBeforeAnyChange(t *testing.T) {
	for _, driver := range []string{"bnxt_en", "bnx2x"} {
		m := withPort(t, driver, disabled)
		m.do(Host.Check, splits("nic", 2)).is(protocol.Failed).says(card, driver, enableIt)
		m.converge(splits("nic", 2)).is(protocol.Failed).says(enableIt)

		m.setFlags(enabled)
		m.do(Host.Check, splits("nic", 2)).is(protocol.Done)
		m.converge(splits("nic", 2)).is(protocol.Done, makes(2)...)

		m.setFlags(disabled)
		m.converge(splits("nic", 2)).is(protocol.Done)
		m.displace(splits("nic", 4)).is(protocol.Failed).says(enableIt)
		for _, next := range []protocol.Spec{splits("nic", 4), splitsWith(wants("nic", "xe")), passes("nic", card), passes("vm", card)} {
			m.do(Host.Check, next).is(protocol.Failed).says(enableIt)
		}
		m.do(Host.Check, wants("unrelated", "xe")).is(protocol.Done)
	}
	withPort(t, "ice", disabled).converge(splits("nic", 2)).is(protocol.Done, makes(2)...)
	withPort(t, "bnxt_en", "unreadable").converge(splits("nic", 2)).is(protocol.Done, makes(2)...)
}

func TestAnInstallerMayEnableThePort(t *testing.T) {
	spec := splits("nic", 2)
	spec.Installer = true
	withPort(t, "bnxt_en", disabled).converge(spec).is(protocol.NeedsInstaller)
}

// ignoresWrites is a kernel whose drivers refuse as bnxt_en does: without an error.
type ignoresWrites struct{ *machine }

func (ignoresWrites) Write(_, _ string) error { return nil }

func TestARefusalThatWasNotForeseenNamesTheDisabledPort(t *testing.T) {
	m := withPort(t, "bnxt_en", enabled)
	m.converge(splits("nic", 2)).is(protocol.Done, makes(2)...)
	m.setFlags(disabled)
	m.Kernel = ignoresWrites{m}
	m.undo("nic", protocol.Task{Slot: true}).is(protocol.Failed).says("has left it with 2", enableIt)

	m = withPort(t, "vendors_own", disabled)
	m.Kernel = ignoresWrites{m}
	m.converge(splits("nic", 2)).is(protocol.Failed).says("has made none", "port eth0 is down")
	m.Kernel = m
	m.setVFsByHand(card, 2)
	m.converge(splits("nic", 2)).is(protocol.Failed).says("hwrules did not make")
}

func TestTheHostGetsTimeToEnableThePortOfANewDriver(t *testing.T) {
	for delay, outcome := range map[time.Duration]protocol.Outcome{5 * time.Second: protocol.Done, time.Hour: protocol.Failed} {
		synctest.Test(t, func(t *testing.T) {
			m := withPort(t, "bnxt_en", enabled)
			m.Interval = 2 * time.Second
			m.onCall = func(call string) error {
				if call == "load xe" {
					m.setFlags(disabled)
					timer := time.AfterFunc(delay, func() { m.setFlags(enabled) })
					t.Cleanup(func() { timer.Stop() })
				} else if m.disabledPort(card) != "" {
					return syscall.EINVAL
				}
				return nil
			}
			m.converge(splitsWith(wants("nic", "xe"))).is(outcome, "load xe", makes(2)[0])
		})
	}
}

func TestTheSlotForAPortOutlastsAnInstaller(t *testing.T) {
	m := newMachine(t, nic(card))
	m.setPort(card, "up")
	spec := splits("nic", 2)
	spec.Installer = true
	m.converge(spec).is(protocol.NeedsSlot)
	m.displace(spec).is(protocol.NeedsInstaller)
	m.converge(spec).is(protocol.NeedsInstaller)
}

func TestNewVirtualFunctionsGoToVFIOWithoutASlot(t *testing.T) {
	m := newMachine(t, nic(card))
	first, other := vfOf(card, 0), vfOf(card, 1)
	m.converge(splitsForVMs("vm", 2)).is(protocol.Done, slices.Concat(makes(2), loadsVFIO, binds(first), binds(other))...)
	m.wantNoDrift(splitsForVMs("vm", 2))

	m.displace(splitsForVMs("vm", 1)).is(protocol.Done, slices.Concat(releases(first), releases(other), makes(0), makes(1), binds(first))...)
	m.setVFsByHand(card, 0)
	m.converge(splitsForVMs("vm", 1)).is(protocol.Done, slices.Concat(makes(1), binds(first))...)
	m.undo("vm", protocol.Task{Slot: true}).is(protocol.Done, slices.Concat(releases(first), makes(0))...)
}

func TestCardsThatAreRefusedBeforeAnyChange(t *testing.T) {
	bothOnTheCard := splitsForVMs("nic", 2)
	bothOnTheCard.Devices["vf"] = passes("", card).Devices["d"]
	for says, c := range map[string]struct {
		spec    protocol.Spec
		prepare func(*machine)
	}{
		"can make 4 virtual functions, and the rule asks for 5": {splits("nic", 5), func(*machine) {}},
		"has 2 virtual functions that hwrules did not make":     {splits("nic", 2), func(m *machine) { m.setVFsByHand(card, 2) }},
		second + " cannot make virtual functions":               {splits("nic", 2), func(m *machine) { m.plug(function(second, "0200", "e1000", "9")) }},
		"the IOMMU is off":                  {splitsForVMs("nic", 2), func(m *machine) { m.must(os.Remove(filepath.Join(m.Sys, "bus/pci/devices", card, "iommu_group"))) }},
		"the Device of vfio matches it too": {bothOnTheCard, func(*machine) {}},
	} {
		m := newMachine(t, nic(card))
		c.prepare(m)
		m.do(Host.Check, c.spec).is(protocol.Failed).says(says)
		m.displace(c.spec).is(protocol.Failed).says(says)
	}
}

func TestACardThatCannotMakeItsFunctionsSaysWhy(t *testing.T) {
	m := newMachine(t, nic(card))
	m.onCall = func(string) error { return syscall.ENOMEM }
	m.converge(splits("nic", 2)).is(protocol.Failed, makes(2)...).says("pci=realloc")
	unbindCard(m)
	m.converge(splits("nic", 2)).is(protocol.Failed).says("has no driver")
}

func TestRulesThatMeetOnOneCard(t *testing.T) {
	m := newMachine(t, nic(card))
	first := vfOf(card, 0)
	m.converge(splits("nic", 1)).is(protocol.Done, makes(1)...)
	m.displace(splits("rival", 2), "nic").is(protocol.NeedsSlot).heldBy("nic")

	m.displace(passes("vm", first), "nic").is(protocol.Done, slices.Concat(loadsVFIO, binds(first))...)
	checked := splits("nic", 2)
	checked.Task.Incumbents = []string{"vm"}
	m.do(Host.Check, checked).is(protocol.NeedsSlot).says("rule vm holds " + first)
	m.displace(splits("nic", 2), "vm").is(protocol.NeedsSlot).heldBy("vm")
	m.undo("nic", protocol.Task{Slot: true, Incumbents: []string{"vm"}}).is(protocol.NeedsSlot).heldBy("vm")

	// A renamed rule takes the functions over as they are.
	m.displace(splits("renamed", 1), "vm").is(protocol.Done)
}

func TestAWholeCardPassesTheCheckIfItsFunctionsAreToGo(t *testing.T) {
	m := newMachine(t, nic(card))
	m.converge(splits("nic", 1)).is(protocol.Done, makes(1)...)
	whole := passes("vm", card)
	m.do(Host.Check, whole).is(protocol.Done)
	whole.Task.Incumbents = []string{"nic"}
	m.do(Host.Check, whole).is(protocol.Failed).says("has 1 SR-IOV virtual functions")
	m.displace(passes("nic", card)).is(protocol.Done, slices.Concat(makes(0), loadsVFIO, binds(card))...)
}

// withApexAsDriver returns a machine whose card is driven by the module apex.
func withApexAsDriver(t *testing.T) *machine {
	m := newMachine(t, nic(card))
	m.must(os.Symlink("../../../../module/apex", filepath.Join(m.Sys, "bus/pci/drivers/ice/module")))
	return m
}

func splitsWith(driver protocol.Spec) protocol.Spec {
	spec := splits("nic", 2)
	spec.HostState, spec.Modules = driver.HostState, driver.Modules
	return spec
}

func (r result) removesVFsFirst() {
	r.t.Helper()
	if r.Outcome != protocol.Done || len(r.calls) < 2 || r.calls[0] != makes(0)[0] || !strings.HasPrefix(r.calls[1], "unload") {
		r.t.Errorf("%s (%s), after the calls %q", r.Outcome, r.Message, r.calls)
	}
}

func TestVirtualFunctionsGoBeforeTheirDriverDoes(t *testing.T) {
	m := withApexAsDriver(t)
	m.converge(splitsWith(wants("nic", "apex", "level=1")))
	edited := splitsWith(wants("nic", "apex", "level=2"))
	m.displace(edited).removesVFsFirst()
	m.wantNoDrift(edited)

	// The rule's grant would let it reload the module, but not from under a VM.
	m.write(m.Sys, "module/apex/parameters/level", "3\n")
	m.converge(edited).is(protocol.NeedsSlot).says("virtual functions of " + card + " must be removed")

	m.displace(splitsWith(wants("nic", "xe"))).removesVFsFirst()
}

func TestAnotherRuleDoesNotReloadTheDriverUnderVirtualFunctions(t *testing.T) {
	m := withApexAsDriver(t)
	m.converge(wants("driver", "apex", "level=1"))
	m.converge(splits("nic", 2)).is(protocol.Done, makes(2)...)
	m.displace(wants("driver", "apex", "level=2"), "nic").is(protocol.NeedsSlot).says("if it required this rule")
	m.displace(wants("driver", "apex", "level=2")).removesVFsFirst()
	m.converge(splits("nic", 2)).is(protocol.Done, makes(2)...)
}

func TestACardIsKeptThoughItsDeviceNowMatchesOnlyItsFunctions(t *testing.T) {
	m := newMachine(t, nic(card))
	asIntelGPU := func(count int) protocol.Spec {
		spec := splits("gpu", count)
		spec.Devices["nic"].Match[0].PCI.ActiveVFs = new(false)
		return spec
	}
	m.displace(asIntelGPU(2)).is(protocol.Done, makes(2)...)
	m.do(Host.Check, asIntelGPU(99)).is(protocol.Failed).says("can make 4")
	m.setVFsByHand(card, 1)
	m.wantDrift(asIntelGPU(2), "has 1 virtual functions in place of 2")
}

func TestFunctionsThatComeAfterTheRuleHasLetGoAreAnotherTools(t *testing.T) {
	for name, letGo := range map[string]func(*machine){
		"a refused write": func(m *machine) {
			m.onCall = func(string) error { return syscall.ENOMEM }
			m.converge(splits("nic", 2))
			m.onCall = nil
		},
		"an edit while the card has none": func(m *machine) {
			m.converge(splits("nic", 2))
			m.setVFsByHand(card, 0)
			m.displace(wants("nic", "xe"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, nic(card))
			letGo(m)
			m.setVFsByHand(card, 3)
			m.displace(splits("nic", 2)).is(protocol.Failed).says("hwrules did not make")
		})
	}
}

func TestARunThatIsKilledAfterMakingFunctionsCostsNoSlot(t *testing.T) {
	m := newMachine(t, nic(card))
	_, err := m.convergeOnce(t.Context(), splitsForVMs("vm", 1), false)
	m.must(err)
	m.converge(splitsForVMs("vm", 1)).is(protocol.Done, slices.Concat(loadsVFIO, binds(vfOf(card, 0)))...)
}
