package apply

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/hwrules/hwrules/internal/host"
)

func TestLastHolderUnloads(t *testing.T) {
	m := newMachine(t)
	m.undo("a", unload).is(host.Done)
	m.converge(wants("a", "apex")).is(host.Done, "load gasket", "load apex")
	m.converge(wants("b", "apex")).is(host.Done)
	m.undo("a", unload).is(host.Done)
	m.undo("b", host.Task{Unload: true}).is(host.NeedsSlot)
	m.undo("b", unload).is(host.Done, "unload apex", "unload gasket")
}

func TestOnlyWhatHwrulesLoadedIsUnloaded(t *testing.T) {
	m := newMachine(t)
	m.insert("gasket", nil)
	m.converge(wants("r", "apex")).is(host.Done, "load apex")
	m.undo("r", unload).is(host.Done, "unload apex")

	m.converge(wants("r", "xe")).is(host.Done, "load xe")
	m.rmmod("xe")
	m.insert("xe", nil)
	m.undo("r", unload).is(host.Done)
}

func TestDependencyWithAnotherUserStays(t *testing.T) {
	m := newMachine(t)
	m.converge(wants("r", "apex")).is(host.Done, "load gasket", "load apex")
	m.insert("stranger", nil, "gasket")
	m.undo("r", unload).is(host.Done, "unload apex")
}

func TestFirmware(t *testing.T) {
	m := newMachine(t)
	m.write(m.ImageRoot, "firmware/coral/fw-1.bin", "one")
	m.must(os.Symlink("/firmware/coral/fw-1.bin", filepath.Join(m.ImageRoot, "firmware/fw.bin")))
	spec := m.inImage(wants("r", "apex"), "apex:1")
	spec.FirmwarePath = "/firmware"
	m.converge(spec).is(host.Done, "path /var/lib/hwrules/firmware", "load gasket", "load apex")
	m.wantFile("var/lib/hwrules/firmware/fw.bin", "one")
	m.undo("r", unload).is(host.Done, "unload apex", "unload gasket", "path")
	m.wantFile("var/lib/hwrules/firmware/fw.bin", "")

	// Another tool's search path is shared, and its files are its own.
	m.write(m.Sys, "module/firmware_class/parameters/path", "/var/lib/firmware\n")
	m.write(m.Root, "var/lib/firmware/fw.bin", "theirs")
	m.converge(spec).is(host.NeedsSlot).says("/var/lib/firmware/fw.bin")
	m.write(m.Root, "var/lib/firmware/fw.bin", "one")
	m.converge(spec).is(host.Done, "load gasket", "load apex")
	m.wantFile("var/lib/firmware/coral/fw-1.bin", "one")
	m.undo("r", unload).is(host.Done, "unload apex", "unload gasket")
	m.wantFile("var/lib/firmware/coral/fw-1.bin", "")
	m.wantFile("var/lib/firmware/fw.bin", "one")
}

func TestFirmwareBehindALinkToADirectory(t *testing.T) {
	m := newMachine(t)
	m.write(m.ImageRoot, "firmware/ad102/gsp.bin", "one")
	m.must(os.Symlink("ad102", filepath.Join(m.ImageRoot, "firmware/ad103")))
	spec := m.inImage(wants("r", "apex"), "apex:1")
	spec.FirmwarePath = "/firmware"
	m.converge(spec).is(host.Done, "path /var/lib/hwrules/firmware", "load gasket", "load apex")
	m.wantFile("var/lib/hwrules/firmware/ad103/gsp.bin", "one")

	m.must(os.Symlink(".", filepath.Join(m.ImageRoot, "firmware/a-loop")))
	m.converge(spec).is(host.Failed).says("too many levels of symbolic links", "check firmwarePath")
}

func TestInstallerRunsOncePerBootAndState(t *testing.T) {
	m := newMachine(t)
	spec := wants("r", "vendor")
	spec.Installer, spec.Remove = true, []string{"xe"}
	m.insert("xe", nil)
	m.converge(spec).is(host.NeedsSlot)
	m.displace(spec).is(host.NeedsInstaller, "unload xe")

	spec.Task.BootID = m.Records.BootID
	m.must(m.BeforeInstall(t.Context(), spec))
	m.converge(spec).is(host.NeedsInstaller)
	m.insert("vendor", nil)
	m.must(m.AfterInstall(t.Context(), spec))
	m.converge(spec).is(host.Done)
	if err := m.BeforeInstall(t.Context(), spec); err == nil || m.Report(err).Outcome != host.Done {
		t.Errorf("the guard gave %v, want an error that reports Done", err)
	}

	next := spec
	next.HostState = "next"
	m.converge(next).is(host.NeedsSlot).says("installer")
	m.boot()
	m.converge(spec).is(host.NeedsInstaller)
}

func TestTasksActInTheirOwnBootOnly(t *testing.T) {
	m := newMachine(t)
	spec := wants("r", "xe")
	spec.Task.BootID = "earlier"
	for _, task := range []func(Host, context.Context, host.Spec) error{Host.Displace, Host.BeforeInstall, Host.AfterInstall, Host.Undo, Host.Reboot} {
		late := func(h Host, ctx context.Context, _ host.Spec) error { return task(h, ctx, spec) }
		m.do(late, spec).is(host.Failed).says("has rebooted since")
	}
}

func TestReboot(t *testing.T) {
	m := newMachine(t)
	m.do(Host.Reboot, host.Spec{}).is(host.Done, "run systemctl reboot")
	m.do(Host.Reboot, host.Spec{Task: host.Task{RebootCommand: []string{"reboot", "-f"}}}).is(host.Done, "run reboot -f")

	m.write(m.Root, "var/keep", "")
	m.must(os.Symlink("/hwrules-test-run", filepath.Join(m.Root, "var/run")))
	m.do(Host.Reboot, host.Spec{Task: host.Task{RebootSentinel: "/var/run/reboot-required"}}).is(host.Done)
	if _, err := os.Stat(filepath.Join(m.Root, "hwrules-test-run/reboot-required")); err != nil {
		t.Error(err)
	}
}
