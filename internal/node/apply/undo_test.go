package apply

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

func TestLastHolderUnloads(t *testing.T) {
	m := newMachine(t)
	m.undo("a", unload).is(protocol.Done)
	m.converge(wants("a", "apex")).is(protocol.Done, "load gasket", "load apex")
	m.converge(wants("b", "apex")).is(protocol.Done)
	m.undo("a", protocol.Task{Slot: true, Unload: true, Incumbents: []string{"b"}}).is(protocol.Done)
	m.undo("b", protocol.Task{Unload: true}).is(protocol.NeedsSlot)
	m.undo("b", unload).is(protocol.Done, "unload apex", "unload gasket")
}

func TestOnlyWhatHwrulesLoadedIsUnloaded(t *testing.T) {
	m := newMachine(t)
	m.insert("gasket", nil)
	m.converge(wants("r", "apex")).is(protocol.Done, "load apex")
	m.undo("r", unload).is(protocol.Done, "unload apex")

	m.converge(wants("r", "xe")).is(protocol.Done, "load xe")
	m.rmmod("xe")
	m.insert("xe", nil)
	m.undo("r", unload).is(protocol.Done)
}

func TestDependencyWithAnotherUserStays(t *testing.T) {
	m := newMachine(t)
	m.converge(wants("r", "apex")).is(protocol.Done, "load gasket", "load apex")
	m.insert("stranger", nil, "gasket")
	m.undo("r", unload).is(protocol.Done, "unload apex")
}

func TestFirmware(t *testing.T) {
	m := newMachine(t)
	m.write(m.ImageRoot, "firmware/coral/fw-1.bin", "one")
	m.must(os.Symlink("/firmware/coral/fw-1.bin", filepath.Join(m.ImageRoot, "firmware/fw.bin")))
	spec := m.inImage(wants("r", "apex"), "apex:1")
	spec.FirmwarePath = "/firmware"
	m.converge(spec).is(protocol.Done, "path /var/lib/hwrules/firmware", "load gasket", "load apex")
	m.wantFile("var/lib/hwrules/firmware/fw.bin", "one")
	m.undo("r", unload).is(protocol.Done, "unload apex", "unload gasket", "path")
	m.wantFile("var/lib/hwrules/firmware/fw.bin", "")

	// Another tool's search path is shared, and its files are its own.
	m.write(m.Sys, "module/firmware_class/parameters/path", "/var/lib/firmware\n")
	m.write(m.Root, "var/lib/firmware/fw.bin", "theirs")
	m.converge(spec).is(protocol.NeedsSlot).says("/var/lib/firmware/fw.bin")
	m.write(m.Root, "var/lib/firmware/fw.bin", "one")
	m.converge(spec).is(protocol.Done, "load gasket", "load apex")
	m.wantFile("var/lib/firmware/coral/fw-1.bin", "one")
	m.undo("r", unload).is(protocol.Done, "unload apex", "unload gasket")
	m.wantFile("var/lib/firmware/coral/fw-1.bin", "")
	m.wantFile("var/lib/firmware/fw.bin", "one")
}

func TestTheHostsOwnFirmwareComesBack(t *testing.T) {
	const dir, theirs = "var/lib/firmware/", "var/lib/firmware/fw.bin"
	boot := func(m *machine) {
		m.boot()
		m.write(m.Sys, "module/firmware_class/parameters/path", "/var/lib/firmware\n")
	}
	for name, story := range map[string]struct {
		meanwhile func(m *machine, spec protocol.Spec)
		task      protocol.Task
		want      string
	}{
		"with unload":    {func(*machine, protocol.Spec) {}, unload, "theirs"},
		"without unload": {func(*machine, protocol.Spec) {}, protocol.Task{Slot: true}, "theirs"},
		"after a boot and another version": {func(m *machine, spec protocol.Spec) {
			boot(m)
			m.write(m.ImageRoot, "firmware/fw.bin", "two")
			m.displace(spec)
			m.wantFile(theirs, "two")
		}, unload, "theirs"},
		"after a version without that file": {func(m *machine, spec protocol.Spec) {
			m.must(os.Remove(filepath.Join(m.ImageRoot, "firmware/fw.bin")))
			m.displace(spec)
			m.wantFile(theirs, "theirs")
		}, unload, "theirs"},
		"as the host has upgraded it": {func(m *machine, _ protocol.Spec) { m.write(m.Root, theirs, "newer") }, unload, "newer"},
		"as the host had upgraded it before a boot": {func(m *machine, spec protocol.Spec) {
			m.write(m.Root, theirs, "newer")
			boot(m)
			m.converge(spec)
			m.wantFile(theirs, "one")
		}, unload, "newer"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			boot(m)
			m.write(m.Root, theirs, "theirs")
			m.write(m.Root, dir+"v1.bin", "linked")
			m.must(os.Symlink("v1.bin", filepath.Join(m.Root, dir+"link.bin")))
			m.write(m.ImageRoot, "firmware/fw.bin", "one")
			m.write(m.ImageRoot, "firmware/link.bin", "one")
			spec := m.inImage(wants("r", "apex"), "apex:1")
			spec.FirmwarePath = "/firmware"
			m.displace(spec).is(protocol.Done, "load gasket", "load apex")
			m.wantFile(theirs, "one")
			m.wantFile(dir+"v1.bin", "linked")

			story.meanwhile(m, spec)
			if undone := m.undo("r", story.task); undone.Outcome != protocol.Done {
				t.Fatalf("the undo gave %+v", undone)
			}
			m.wantFile(theirs, story.want)
			if target, err := os.Readlink(filepath.Join(m.Root, dir+"link.bin")); target != "v1.bin" {
				t.Errorf("the link leads to %q: %v", target, err)
			}
		})
	}
}

func TestFirmwareBehindALinkToADirectory(t *testing.T) {
	m := newMachine(t)
	m.write(m.ImageRoot, "firmware/ad102/gsp.bin", "one")
	m.must(os.Symlink("ad102", filepath.Join(m.ImageRoot, "firmware/ad103")))
	spec := m.inImage(wants("r", "apex"), "apex:1")
	spec.FirmwarePath = "/firmware"
	m.converge(spec).is(protocol.Done, "path /var/lib/hwrules/firmware", "load gasket", "load apex")
	m.wantFile("var/lib/hwrules/firmware/ad103/gsp.bin", "one")

	m.must(os.Symlink(".", filepath.Join(m.ImageRoot, "firmware/a-loop")))
	m.converge(spec).is(protocol.Failed).says("too many levels of symbolic links", "check firmwarePath")
}

func TestInstallerRunsOncePerBootAndState(t *testing.T) {
	m := newMachine(t)
	spec := wants("r", "vendor")
	spec.Installer, spec.Remove = true, []string{"xe"}
	m.insert("xe", nil)
	m.converge(spec).is(protocol.NeedsSlot)
	m.displace(spec).is(protocol.NeedsInstaller, "unload xe")

	spec.Task.BootID = m.Records.BootID
	m.must(m.BeforeInstall(t.Context(), spec))
	m.converge(spec).is(protocol.NeedsInstaller)
	m.insert("vendor", nil)
	m.must(m.AfterInstall(t.Context(), spec))
	m.converge(spec).is(protocol.Done)
	if err := m.BeforeInstall(t.Context(), spec); err == nil || m.Report(err).Outcome != protocol.Done {
		t.Errorf("the guard gave %v, want an error that reports Done", err)
	}

	next := spec
	next.HostState = "next"
	m.converge(next).is(protocol.NeedsSlot).says("installer")
	m.boot()
	m.converge(spec).is(protocol.NeedsInstaller)
}

func TestTasksActInTheirOwnBootOnly(t *testing.T) {
	m := newMachine(t)
	spec := wants("r", "xe")
	spec.Task.BootID = "earlier"
	for _, task := range []func(Host, context.Context, protocol.Spec) error{Host.Displace, Host.BeforeInstall, Host.AfterInstall, Host.Undo, Host.Reboot} {
		late := func(h Host, ctx context.Context, _ protocol.Spec) error { return task(h, ctx, spec) }
		m.do(late, spec).is(protocol.Failed).says("has rebooted since")
	}
}

func TestReboot(t *testing.T) {
	m := newMachine(t)
	m.do(Host.Reboot, protocol.Spec{}).is(protocol.Done, "run systemctl reboot")
	m.do(Host.Reboot, protocol.Spec{Task: protocol.Task{RebootCommand: []string{"reboot", "-f"}}}).is(protocol.Done, "run reboot -f")

	m.write(m.Root, "var/keep", "")
	m.must(os.Symlink("/hwrules-test-run", filepath.Join(m.Root, "var/run")))
	m.do(Host.Reboot, protocol.Spec{Task: protocol.Task{RebootSentinel: "/var/run/reboot-required"}}).is(protocol.Done)
	if _, err := os.Stat(filepath.Join(m.Root, "hwrules-test-run/reboot-required")); err != nil {
		t.Error(err)
	}
}

func TestARenamedRuleHoldsNothing(t *testing.T) {
	m := newMachine(t)
	m.converge(wants("old-name", "xe")).is(protocol.Done, "load xe")
	m.converge(wants("new-name", "xe")).is(protocol.Done)
	m.undo("new-name", unload).is(protocol.Done, "unload xe")
}
