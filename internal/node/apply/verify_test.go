package apply

import (
	"slices"
	"testing"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

func verifying(spec protocol.Spec) protocol.Spec {
	spec.VerifyOnly, spec.HostState = true, spec.HostState+" verified"
	return spec
}

func (m *machine) becomeTalos() {
	m.LacksSysModule = true
	m.write(m.Root, "etc/os-release", "NAME=\"Talos\"\nID=talos\nPRETTY_NAME=\"Talos (v1.13.9)\"\n")
}

func TestVerifyOnlyIsDoneOnceTheHostHasLoadedTheModules(t *testing.T) {
	m := newMachine(t)
	spec := verifying(wants("r", "apex", "level=1"))
	m.converge(spec).is(protocol.Failed).says("module apex is not loaded", "verifyOnly", "/etc/modules-load.d")
	m.udevLoadsApex("1")
	m.converge(spec).is(protocol.Done)
	m.wantNoDrift(spec)
	m.undo("r", unload).is(protocol.Done)

	m.converge(spec).is(protocol.Done)
	m.rmmod("apex")
	m.wantDrift(spec, "module apex is not loaded")
	m.converge(verifying(wants("fs", "ext4"))).is(protocol.Done)
}

func TestVerifyOnlyChangesNothingEvenWithASlot(t *testing.T) {
	m := newMachine(t)
	m.udevLoadsApex("1")
	m.displace(verifying(wants("r", "apex", "level=2"))).is(protocol.Failed).says(`level is "1", not "2"`, "add apex.level=2 to the kernel's command line")
	m.displace(verifying(wants("r", "apex", "hidden=2"))).is(protocol.Failed).says("nothing shows", "apex.hidden=2")
	m.displace(verifying(removes("apex"))).is(protocol.Failed).says("the rule removes it", "module_blacklist=apex")
	m.displace(verifying(removes("xe"))).is(protocol.Done)
}

func TestWhatARuleLoadedStaysWhenItComesToVerifyOnly(t *testing.T) {
	m := newMachine(t)
	m.converge(wants("r", "xe")).is(protocol.Done, "load xe")
	m.displace(verifying(wants("r", "ext4"))).is(protocol.Done)
	m.undo("r", unload).is(protocol.Done, "unload xe")
}

func TestVerifyOnlyTakesAnyModuleThatFitsADevice(t *testing.T) {
	m := newMachine(t, gpu("0000:00:02.0", "9a49"))
	spec := verifying(gpuRule(nil))
	m.converge(spec).is(protocol.Failed).says("modules i915, xe are not loaded")
	m.insert("i915", nil)
	m.converge(spec).is(protocol.Done)
	m.wantNoDrift(spec)
}

func TestVerifyOnlyTakesABuiltInDriverButNoStub(t *testing.T) {
	for driver, want := range map[string]protocol.Outcome{"i915": protocol.Done, "pci-stub": protocol.Failed} {
		d := gpu("0000:00:02.0", "e20b")
		d.Driver = driver
		m := newMachine(t, d)
		m.write(m.hostModules(), "modules.builtin", "kernel/i915.ko\nkernel/pci-stub.ko\n")
		m.converge(verifying(gpuRule(nil))).is(want)
	}
}

func TestVerifyOnlyNeedsNoSlotForTheHoldingOfARuleThatHasGone(t *testing.T) {
	m := newMachine(t)
	m.converge(verifying(removes("xe"))).is(protocol.Done)
	m.insert("xe", nil)
	m.converge(verifying(wants("r", "xe"))).is(protocol.Done)
}

func TestOnTalosTheMessageHasTheMachineConfiguration(t *testing.T) {
	m := newMachine(t, gpu("0000:00:02.0", "46a6"))
	m.becomeTalos()
	spec := verifying(wants("r", "apex", "level=1", "text=a, b"))
	spec.Modules = slices.Insert(spec.Modules, 0, protocol.Module{Name: "gasket"})
	m.converge(spec).is(protocol.Failed).says(`modules gasket, apex are not loaded, and Talos lets no pod load or unload a module; ` +
		`add this to the machine configuration: machine: {kernel: {modules: [{name: gasket}, {name: apex, parameters: ["level=1", "text=a, b"]}]}}`)

	m.converge(verifying(wants("r", "hailo_pci"))).is(protocol.Failed).says("install the system extension siderolabs/hailort, then add", "{name: hailo_pci}")
	m.converge(verifying(wants("r", "amdxdna"))).is(protocol.Failed).says("install a system extension that has amdxdna")
	m.converge(verifying(gpuRule(nil))).is(protocol.Failed).says("0000:00:02.0", "install a system extension")
	m.udevLoadsApex("1")
	m.converge(verifying(wants("r", "apex", "level=2"))).is(protocol.Failed).says("add apex.level=2 to customization.extraKernelArgs")
}

func TestAPrivilegedPodWithoutSysModuleOnlyVerifiesModules(t *testing.T) {
	m := newMachine(t, function(card, "0300", "nouveau", "1"))
	m.becomeTalos()
	// Failed, and not NeedsSlot, so that the node is not drained.
	m.converge(passes("vm", card)).is(protocol.Failed).says("{name: vfio_pci}")
	check := passes("vm", card)
	check.Task.OnTalos = true
	m.do(Host.Check, check).is(protocol.Failed).says("{name: vfio_pci}")
	m.write(m.Sys, "bus/pci/drivers/vfio-pci/unbind", "")
	m.do(Host.Check, check).is(protocol.Done)
	m.displace(passes("vm", card)).is(protocol.Done, binds(card)...)

	m.udevLoadsApex("1")
	m.converge(persisted("r", "level=2")).is(protocol.Failed).says("extraKernelArgs")
	m.converge(persisted("r", "level=1")).is(protocol.Done)
	m.wantFile("etc/modprobe.d/zz-hwrules-r.conf", "")
}
