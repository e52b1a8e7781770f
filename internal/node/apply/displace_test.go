package apply

import (
	"errors"
	"syscall"
	"testing"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

func (m *machine) udevLoadsApex(level string) {
	m.insert("gasket", nil)
	m.insert("apex", map[string]string{"level": level, "flag": "Y"}, "gasket")
}

func TestLoadedModuleIsComparedByValue(t *testing.T) {
	m := newMachine(t)
	m.udevLoadsApex("16")
	m.converge(wants("r", "apex", "level=0x10", "flag=1")).is(protocol.Done)
	m.converge(wants("r", "apex", "level=2")).is(protocol.NeedsSlot).says(`level is "16", not "2"`)
	m.converge(wants("r", "apex", "hidden=2")).is(protocol.NeedsSlot).says("nothing shows")
	m.displace(wants("r", "apex", "hidden=2")).is(protocol.Done, "unload apex", "load apex hidden=2")
	m.converge(wants("r", "apex", "hidden=2")).is(protocol.Done)
	m.converge(wants("r", "apex")).is(protocol.NeedsSlot).says("hidden is no longer set")
}

func TestGrantRestoresItsOwnStateOnly(t *testing.T) {
	m := newMachine(t)
	m.udevLoadsApex("1")
	spec := wants("r", "apex", "level=2")
	m.displace(spec).is(protocol.Done, "unload apex", "load apex level=2")

	m.boot()
	m.udevLoadsApex("1")
	m.converge(wants("r", "apex", "level=3")).is(protocol.NeedsSlot)
	m.converge(wants("other", "apex", "level=2")).is(protocol.NeedsSlot)
	m.converge(spec).is(protocol.Done, "unload apex", "load apex level=2")

	m.undo("r", protocol.Task{}).is(protocol.Done)
	m.boot()
	m.udevLoadsApex("1")
	m.converge(spec).is(protocol.NeedsSlot)
}

func TestFailedDisplaceGrantsNothing(t *testing.T) {
	m := newMachine(t)
	m.udevLoadsApex("1")
	m.onCall = func(string) error { return errors.New("no") }
	m.displace(wants("r", "apex", "level=2")).is(protocol.Failed, "unload apex")
	m.converge(wants("r", "apex", "level=2")).is(protocol.NeedsSlot)
}

func TestBusyModuleNamesItsUsers(t *testing.T) {
	m := newMachine(t)
	m.udevLoadsApex("1")
	m.displace(wants("r", "gasket", "dma=32")).is(protocol.Failed).says("in use by the modules apex")
	m.write(m.Sys, "module/apex/refcnt", "1\n")
	m.converge(wants("r", "apex", "level=2")).is(protocol.NeedsSlot)
	m.displace(wants("r", "apex", "level=2")).is(protocol.Failed).says("in use by a process", "rollout.drain")
}

func TestReloadTakesTheRulesOwnUsersAlong(t *testing.T) {
	m := newMachine(t)
	m.udevLoadsApex("1")
	spec := wants("r", "apex")
	spec.Modules = append(spec.Modules, wants("r", "gasket", "dma=32").Modules...)
	m.displace(spec).is(protocol.Done, "unload apex", "unload gasket", "load gasket dma=32", "load apex")
}

func TestRemove(t *testing.T) {
	m := newMachine(t)
	m.udevLoadsApex("1")
	spec := wants("r", "xe")
	spec.Remove = []string{"gasket", "apex", "absent"}
	m.converge(spec).is(protocol.NeedsSlot).says("module gasket must be removed")
	m.displace(spec).is(protocol.Done, "unload apex", "unload gasket", "load xe")
	m.insert("gasket", nil)
	m.wantDrift(spec, "removed module gasket is back")
	m.converge(spec).is(protocol.Done, "unload gasket")
	m.converge(wants("other", "apex")).is(protocol.NeedsSlot).heldBy("r")
}

func TestNewStateUndoesTheEarlierOne(t *testing.T) {
	m := newMachine(t)
	m.converge(wants("r", "gasket")).is(protocol.Done, "load gasket")
	m.converge(wants("r", "apex")).is(protocol.Done, "load apex")
	m.converge(wants("r", "xe")).is(protocol.NeedsSlot).says("apex must be unloaded")
	m.displace(wants("r", "xe")).is(protocol.Done, "unload apex", "unload gasket", "load xe")
}

func TestConflictLeavesTheIncumbent(t *testing.T) {
	m := newMachine(t)
	first, second := wants("first", "apex", "level=1"), wants("second", "apex", "level=2")
	m.displace(first).is(protocol.Done, "load gasket", "load apex level=1")
	m.converge(second).is(protocol.NeedsSlot).heldBy("first")
	m.displace(second, "first").is(protocol.NeedsSlot).heldBy("first")
	m.displace(wants("third", "apex", "flag=0"), "first").is(protocol.NeedsSlot).heldBy("first")
	m.wantNoDrift(first)

	m.displace(second).is(protocol.Done, "unload apex", "load apex level=2")
	m.converge(first).is(protocol.NeedsSlot).heldBy("second")
}

func TestGrantNeverOverridesAHolding(t *testing.T) {
	m := newMachine(t)
	m.displace(wants("first", "gasket", "dma=1")).is(protocol.Done, "load gasket dma=1")
	m.boot()
	m.converge(wants("second", "gasket", "dma=2")).is(protocol.Done, "load gasket dma=2")
	m.converge(wants("first", "gasket", "dma=1")).is(protocol.NeedsSlot).heldBy("second")
}

func TestSharedModuleIsRestoredForBothHolders(t *testing.T) {
	m := newMachine(t)
	m.converge(wants("a", "apex", "level=1")).is(protocol.Done, "load gasket", "load apex level=1")
	m.converge(wants("b", "apex")).is(protocol.Done)
	m.rmmod("apex")
	m.converge(wants("b", "apex")).is(protocol.Done, "load apex level=1")

	// The other holder asks for less, and must not block the repair for ever.
	m.write(m.Sys, "module/apex/parameters/level", "9\n")
	m.displace(wants("a", "apex", "level=1"), "b").is(protocol.Done, "unload apex", "load apex level=1")
}

func persisted(rule string, parameters ...string) protocol.Spec {
	spec := wants(rule, "apex", parameters...)
	spec.Persist = true
	return spec
}

const header = "# Written by hwrules for the rule \"rdma.a\". Edits are overwritten.\n"

func TestPersistAsksForARebootAndJudgesByEffect(t *testing.T) {
	m := newMachine(t)
	busyAt := func(level string) {
		m.boot()
		m.udevLoadsApex(level)
		m.write(m.Sys, "module/apex/refcnt", "1\n")
	}
	spec := persisted("rdma.a", "level=0")
	busyAt("1")
	m.converge(spec).is(protocol.NeedsSlot)
	m.wantFile("etc/modprobe.d/zz-hwrules-rdma.a.conf", "")
	m.displace(spec).is(protocol.NeedsReboot)
	m.wantFile("etc/modprobe.d/zz-hwrules-rdma.a.conf", header+"options apex level=0\n")

	busyAt("1")
	m.CommandLine = "apex.level=0"
	m.converge(spec).is(protocol.NeedsSlot)
	m.displace(spec).is(protocol.NeedsReboot).says("initramfs")

	busyAt("0")
	m.displace(spec).is(protocol.Done)
	m.undo("rdma.a", protocol.Task{}).is(protocol.Done)
	m.wantFile("etc/modprobe.d/zz-hwrules-rdma.a.conf", "")
}

func TestPersistRebootsWhenTheKernelRefusesToUnload(t *testing.T) {
	m := newMachine(t)
	m.udevLoadsApex("1")
	m.onCall = func(string) error { return syscall.EBUSY }
	m.displace(persisted("rdma.a", "level=0")).is(protocol.NeedsReboot, "unload apex")
}

func TestTakeoverRemovesAPersistedFile(t *testing.T) {
	m := newMachine(t)
	m.converge(persisted("rdma.a", "level=0", "flag=0")).is(protocol.Done, "load gasket", "load apex flag=0 level=0")
	m.boot()
	m.converge(persisted("rdma.b", "level=1")).is(protocol.NeedsSlot).heldBy("rdma.a")
	m.displace(persisted("rdma.b", "level=1")).is(protocol.Done, "load gasket", "load apex level=1")
	m.wantFile("etc/modprobe.d/zz-hwrules-rdma.a.conf", "")
}

func TestHostileValueStaysOneParameter(t *testing.T) {
	m := newMachine(t)
	const value = `$(reboot) level=9 'x' #\`
	m.converge(persisted("rdma.a", "text="+value)).is(protocol.Done, "load gasket", `load apex text="`+value+`"`)
	m.wantFile("etc/modprobe.d/zz-hwrules-rdma.a.conf", header+`options apex text="`+value+`\"`+"\n")
	m.boot()
	m.converge(wants("reader", "apex")).is(protocol.Done, "load gasket", `load apex text="`+value+`"`)
}
