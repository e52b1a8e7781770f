package apply

import (
	"slices"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/device"
)

const card, audio, second = "0000:01:00.0", "0000:01:00.1", "0000:02:00.0"

func function(address, class, driver, group string) sysfs.Device {
	d := sysfstest.PCI(address, "10de", "1234", class)
	d.Driver, d.IOMMUGroup = driver, group
	return d
}

func passes(rule string, addresses ...string) protocol.Spec {
	return protocol.Spec{
		Rule:    rule,
		State:   protocol.State{HostState: "vfio", VFIO: &protocol.VFIO{Device: "d"}},
		Devices: map[string]device.Spec{"d": {Match: []device.Match{{PCI: &device.PCI{Address: addresses}}}}},
	}
}

var loadsVFIO = []string{"load vfio", "load vfio_iommu_type1", "load vfio_pci"}

func binds(address string) []string {
	return []string{"driver_override vfio-pci", "unbind " + address, "drivers_probe " + address}
}

func releases(address string) []string {
	return []string{"driver_override", "unbind " + address, "drivers_probe " + address}
}

func (m *machine) wantDriver(address, want string) {
	m.t.Helper()
	if got, _ := m.pci().DriverOf(address); got != want {
		m.t.Errorf("%s has %q, want %q", address, got, want)
	}
}

func TestVFIOTakesCompanionsAndLeavesBridges(t *testing.T) {
	m := newMachine(t,
		function("0000:00:01.0", "0604", "pcieport", "1"), function(card, "0300", "nouveau", "1"),
		function(audio, "0403", "snd_hda_intel", "1"), function(second, "0300", "nouveau", "2"))
	spec := passes("vm", card)
	m.converge(spec).is(protocol.NeedsSlot).says(card + " must be taken from nouveau")
	m.displace(spec).is(protocol.Done, slices.Concat(loadsVFIO, binds(card), binds(audio))...)
	m.converge(spec).is(protocol.Done)
	m.displace(passes("rival", card), "vm").is(protocol.NeedsSlot).heldBy("vm")

	m.undo("vm", protocol.Task{}).is(protocol.NeedsSlot)
	m.undo("vm", unload).is(protocol.Done, slices.Concat(releases(card), releases(audio))...)
	m.wantDriver(card, "nouveau")
	m.wantDriver(audio, "snd_hda_intel")
}

func TestVFIORefusalsChangeNothing(t *testing.T) {
	display := function(card, "0300", "nouveau", "1")
	display.BootVGA = true
	split := function(card, "0200", "mlx5_core", "1")
	split.TotalVFs, split.NumVFs = 16, 8
	for message, devices := range map[string][]sysfs.Device{
		"has 8 SR-IOV virtual functions":   {split},
		"IOMMU is off":                     {function(card, "0300", "nouveau", "")},
		"allowBootDisplay":                 {display},
		second + " (10de:1234, no driver)": {function(card, "0300", "nouveau", "1"), function(second, "0403", "", "1")},
		audio + " (10de:1234, igb)":        {function(card, "0200", "igb", "1"), function(audio, "0200", "igb", "1")},
		audio + " (10de:1234, i801_smbus)": {function(card, "0601", "lpc_ich", "1"), function(audio, "0c05", "i801_smbus", "1")},
	} {
		m := newMachine(t, devices...)
		m.do(Host.Check, passes("vm", card)).is(protocol.Failed).says(message)
		m.converge(passes("vm", card)).is(protocol.Failed).says(message)
		m.displace(passes("vm", card)).is(protocol.Failed).says(message)
	}
	allowed := passes("vm", card)
	allowed.VFIO.AllowBootDisplay = true
	newMachine(t, display).displace(allowed).is(protocol.Done, slices.Concat(loadsVFIO, binds(card))...)
}

func TestCheckPassesWhatOnlyNeedsASlot(t *testing.T) {
	// vfio-pci can make virtual functions too, and then nothing has to be unbound.
	split := function(second, "0200", "vfio-pci", "2")
	split.TotalVFs, split.NumVFs = 16, 8
	newMachine(t, function(card, "0300", "nouveau", "1"), split).do(Host.Check, passes("vm", card, second)).is(protocol.Done)
}

func TestVFIOUsesTheVariantDriverThatAFunctionNeeds(t *testing.T) {
	const variant = "nvgrace_gpu_vfio_pci"
	graceHopper := func(driver string) *machine {
		d := function(card, "0302", driver, "1")
		d.Modalias = "pci:v000010DEd00002342sv000010DEsd00001809bc03sc02i00"
		m := newMachine(t, d, function(second, "0302", "nvidia", "2"))
		m.ko(m.hostModules(), "kernel/nvgrace-gpu-vfio-pci.ko")
		m.write(m.hostModules(), "modules.dep", "kernel/nvgrace-gpu-vfio-pci.ko:\nkernel/vfio-pci.ko:\n")
		m.write(m.hostModules(), "modules.alias", "alias vfio_pci:v*d*sv*sd*bc*sc*i* vfio_pci\nalias vfio_pci:v000010DEd00002342sv*sd*bc*sc*i* "+variant+"\n")
		m.write(m.Sys, "bus/pci/drivers/vfio-pci/unbind", "")
		return m
	}
	spec := passes("vm", card, second)

	m := graceHopper("nvidia")
	toVariant := []string{"load " + variant, "driver_override " + variant, "unbind " + card, "drivers_probe " + card}
	m.displace(spec).is(protocol.Done, slices.Concat(toVariant, binds(second))...)
	m.wantNoDrift(spec)
	m.displace(removes(variant), "vm").is(protocol.NeedsSlot).heldBy("vm")
	m.undo("vm", unload).is(protocol.Done, slices.Concat(releases(card), releases(second))...)
	m.wantDriver(card, "nvidia")

	m = graceHopper(variant)
	m.converge(passes("vm", card)).is(protocol.Done)
	m.wantNoDrift(passes("vm", card))

	m = graceHopper("nvidia")
	m.write(m.Root, "etc/modprobe.d/plain.conf", "blacklist "+variant+"\n")
	m.displace(passes("vm", card)).is(protocol.Done, binds(card)...)

	plain := passes("vm", card)
	plain.Remove = []string{variant}
	graceHopper("nvidia").displace(plain).is(protocol.Done, binds(card)...)
}

func TestAVirtualFunctionGetsAVariantOnlyIfTheRuleListsIt(t *testing.T) {
	const variant = "mlx5_vfio_pci"
	address := vfOf(card, 0)
	connectX := func(driver string) *machine {
		d := function(address, "0200", driver, "1")
		d.PhysFn, d.Modalias = card, "pci:v000015B3d0000101Esv000015B3sd00000058bc02sc00i00"
		m := newMachine(t, nic(card), d)
		m.ko(m.hostModules(), "kernel/mlx5-vfio-pci.ko")
		m.write(m.hostModules(), "modules.dep", "kernel/mlx5-vfio-pci.ko:\nkernel/vfio-pci.ko:\n")
		m.write(m.hostModules(), "modules.alias", "alias vfio_pci:v000015B3d0000101Esv*sd*bc*sc*i* "+variant+"\n")
		m.write(m.Sys, "bus/pci/drivers/vfio-pci/unbind", "")
		return m
	}
	spec := passes("vm", address)
	connectX("mlx5_core").displace(spec).is(protocol.Done, binds(address)...)
	// A VM may be using one that has the variant already.
	connectX(variant).converge(spec).is(protocol.Done)

	spec.Modules = []protocol.Module{{Name: variant}}
	connectX("mlx5_core").displace(spec).is(protocol.Done, "load "+variant, "driver_override "+variant, "unbind "+address, "drivers_probe "+address)
}

func TestVFIOGoesByTheBusAsItIsUnderTheLock(t *testing.T) {
	d := function(card, "0200", "mlx5_core", "1")
	m := newMachine(t, d)
	spec := passes("vm", card)
	found, err := m.scan(&sysfs.Scanner{Root: m.Sys}, spec)
	m.must(err)
	d.TotalVFs, d.NumVFs = 16, 8
	m.plug(d)
	if _, _, err := m.observe(spec, found, m.record(), true); err == nil || !strings.Contains(err.Error(), "virtual functions") {
		t.Errorf("functions that were made after the scan gave %v", err)
	}
}

func TestVFIORollsBack(t *testing.T) {
	m := newMachine(t, function(card, "0300", "nouveau", "1"), function(second, "0300", "nouveau", "2"))
	m.refuses["vfio-pci"] = second
	m.displace(passes("vm", card, second)).is(protocol.Failed, slices.Concat(
		loadsVFIO, binds(card), binds(second), []string{"driver_override", "drivers_probe " + second}, releases(card),
	)...).says("did not take " + second)
	m.wantDriver(card, "nouveau")
	m.wantDriver(second, "nouveau")
	m.undo("vm", protocol.Task{}).is(protocol.Done)
}

func TestVFIOGrantCoversItsAddressesOnly(t *testing.T) {
	one, two := function(card, "0300", "nouveau", "1"), function(second, "0300", "nouveau", "2")
	m := newMachine(t, one)
	spec := passes("vm", card, second)
	m.displace(spec).is(protocol.Done, slices.Concat(loadsVFIO, binds(card))...)
	m.boot(one)
	m.converge(spec).is(protocol.Done, slices.Concat(loadsVFIO, binds(card))...)

	m.plug(two)
	m.wantDrift(spec, "added: "+second)
	m.converge(spec).is(protocol.NeedsSlot).says(second)
}

func TestVFIOOfAnIdleOrAlreadyBoundDevice(t *testing.T) {
	m := newMachine(t, function(card, "1200", "", "1"), function(second, "1200", "vfio-pci", "2"))
	m.converge(passes("vm", card, second)).is(protocol.Done, "driver_override vfio-pci", "drivers_probe "+card)
	// An edited Device drains nothing.
	m.converge(passes("vm", second)).is(protocol.Done)
	m.undo("vm", unload).is(protocol.Done, releases(card)...)
	m.wantDriver(second, "vfio-pci")
}

func TestVFIODrift(t *testing.T) {
	d := function(card, "0300", "nouveau", "1")
	m := newMachine(t, d)
	spec := passes("vm", card)
	m.displace(spec).is(protocol.Done, slices.Concat(loadsVFIO, binds(card))...)
	m.must(m.tree.Unplug(d))
	m.wantNoDrift(spec)
	m.plug(d)
	m.wantDrift(spec, "has nouveau in place of vfio-pci")
	m.converge(spec).is(protocol.Done, binds(card)...)
}

func TestVFIOsModulesStayWhileARuleHasFunctions(t *testing.T) {
	preload := wants("preload", "vfio")
	preload.Modules = append(preload.Modules, protocol.Module{Name: "vfio_pci"})
	preloaded := func() *machine {
		m := newMachine(t, function(card, "0300", "nouveau", "1"))
		m.converge(preload).is(protocol.Done, loadsVFIO...)
		return m
	}

	m := preloaded()
	m.displace(passes("vm", card)).is(protocol.Done, binds(card)...)
	m.undo("preload", protocol.Task{Slot: true, Unload: true, Incumbents: []string{"vm"}}).is(protocol.Done)

	// The rule that listed them comes to bind instead.
	preloaded().displace(passes("preload", card)).is(protocol.Done, binds(card)...)

	preloaded().undo("preload", unload).is(protocol.Done, "unload vfio_pci", "unload vfio_iommu_type1", "unload vfio")
}

func removes(module string) protocol.Spec {
	return protocol.Spec{Rule: "remover", State: protocol.State{HostState: "removes", Remove: []string{module}}}
}

func TestRemovingVFIOsModuleConflictsWithABinding(t *testing.T) {
	withCard := func() *machine { return newMachine(t, function(card, "1200", "nouveau", "1")) }
	bound := slices.Concat(loadsVFIO, binds(card))

	m := withCard()
	m.displace(passes("vm", card)).is(protocol.Done, bound...)
	m.displace(removes("vfio_pci"), "vm").is(protocol.NeedsSlot).heldBy("vm")

	m = withCard()
	m.converge(removes("vfio_pci")).is(protocol.Done)
	m.displace(passes("vm", card), "remover").is(protocol.NeedsSlot).heldBy("remover")

	m = withCard()
	m.converge(removes("vfio_mdev")).is(protocol.Done)
	m.displace(passes("vm", card), "remover").is(protocol.Done, bound...)
}

func TestAModuleThatVFIOUsesStaysUnderABinding(t *testing.T) {
	m := newMachine(t, function(card, "1200", "nouveau", "1"))
	// xe stands for irqbypass or iommufd.
	m.converge(wants("base", "xe")).is(protocol.Done, "load xe")
	m.displace(passes("vm", card)).is(protocol.Done, slices.Concat(loadsVFIO, binds(card))...)
	m.write(m.Sys, "module/xe/holders/vfio_pci", "")
	m.undo("base", unload).is(protocol.Done)
	m.displace(removes("xe"), "vm").is(protocol.NeedsSlot).heldBy("vm")
}
