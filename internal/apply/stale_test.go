package apply

import (
	"testing"

	"github.com/hwrules/hwrules/internal/apply/firmware"
	"github.com/hwrules/hwrules/internal/host"
)

func TestModuleLoadedBeforeItsFirmwareIsReloaded(t *testing.T) {
	m := newMachine(t)
	m.write(m.ImageRoot, "firmware/fw.bin", "one")
	spec := wants("r", "xe")
	spec.Image, spec.DirName, spec.FirmwarePath = "firmware:1", "/opt", "/firmware"
	m.insert("xe", nil)
	m.converge(spec).is(host.NeedsSlot).says("before its firmware")
	first := m.displace(spec)
	if first.Outcome != host.Done || len(first.calls) != 3 || first.calls[0] != "unload xe" || first.calls[2] != "load xe" {
		t.Fatalf("got %+v", first)
	}
	m.converge(spec).is(host.Done)

	// The search path does not outlast a boot.
	m.boot()
	m.insert("xe", nil)
	m.converge(spec).is(host.Done, first.calls...)
}

func TestEveryRuleReloadsWhatWasLoadedBeforeTheSearchPath(t *testing.T) {
	m := newMachine(t)
	withFirmware := func(module string) host.Spec {
		m.write(m.ImageRoot, module+"/"+module+".bin", "one")
		spec := wants(module, module)
		spec.Image, spec.DirName, spec.FirmwarePath = "firmware:1", "/opt", "/"+module
		return spec
	}
	reboot := func() {
		m.boot()
		m.insert("xe", nil)
		m.insert("i915", nil)
	}
	const setsPath = "path " + firmware.OwnDir
	first, second := withFirmware("xe"), withFirmware("i915")
	m.displace(first).is(host.Done, setsPath, "load xe")
	m.displace(second).is(host.Done, "load i915")

	reboot()
	m.converge(first).is(host.Done, "unload xe", setsPath, "load xe")
	m.converge(second).is(host.Done, "unload i915", "load i915")
	m.converge(second).is(host.Done)

	// A path from the command line was there before any module.
	reboot()
	m.CommandLine = "firmware_class.path=" + firmware.OwnDir
	m.write(m.Sys, "module/firmware_class/parameters/path", firmware.OwnDir+"\n")
	m.converge(second).is(host.Done)
}

func TestSecondInstallerReplacesAModuleThatUdevLoaded(t *testing.T) {
	m := newMachine(t)
	spec := wants("r", "xe")
	spec.Installer, spec.Task.BootID = true, m.Records.BootID
	m.insert("xe", nil)
	m.converge(spec).is(host.NeedsInstaller)
	m.must(m.AfterInstall(t.Context(), spec))
	m.converge(spec).is(host.Done)

	spec.HostState = "second"
	m.converge(spec).is(host.NeedsSlot)
	m.displace(spec).is(host.NeedsInstaller, "unload xe")
	m.must(m.AfterInstall(t.Context(), spec))
	m.converge(spec).is(host.Done, "load xe")
}

func TestSecondInstallerNeverRunsOverASharedModule(t *testing.T) {
	m := newMachine(t)
	spec, dependent := wants("r", "gasket"), wants("dependent", "apex")
	spec.Installer = true
	m.do(Host.AfterInstall, spec).is(host.Done)
	m.converge(spec).is(host.Done, "load gasket")
	m.displace(dependent, "r").is(host.Done, "load apex")

	spec.HostState = "second"
	m.displace(spec, "dependent").is(host.NeedsSlot).heldBy("dependent")
	m.displace(spec).is(host.NeedsInstaller, "unload apex", "unload gasket")
	m.do(Host.AfterInstall, spec).is(host.Done)
	m.converge(spec).is(host.Done, "load gasket")
	m.converge(dependent).is(host.Done, "load apex")
	if lasting, err := m.Records.Lasting(); err != nil || lasting.Grants["dependent"].HostState == "" {
		t.Errorf("the dependent has lost its grant: %v, %v", lasting.Grants, err)
	}
}

func TestModuleThatHangsInItsInitIsNotVerified(t *testing.T) {
	m := newMachine(t)
	m.write(m.Sys, "module/xe/initstate", "coming\n")
	m.converge(wants("r", "xe")).is(host.Failed).says("has not finished initialising")
}
