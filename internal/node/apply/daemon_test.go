package apply

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

// watchUntilVerified runs a watcher until it exits, or has verified the host, or has waited for a while.
func (m *machine) watchUntilVerified(spec protocol.Spec) (ended result, verified bool) {
	ended = m.do(func(h Host, ctx context.Context, spec protocol.Spec) error {
		ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
		defer cancel()
		return h.Watch(ctx, spec, Watcher{OnVerified: func() { verified = true; cancel() }})
	}, spec)
	return ended, verified
}

func withDaemon(modules ...string) protocol.Spec {
	spec := protocol.Spec{Rule: "vendor", State: protocol.State{HostState: "daemon", Daemon: true}}
	for _, name := range modules {
		spec.Modules = append(spec.Modules, protocol.Module{Name: name})
	}
	return spec
}

func TestADaemonsModulesAreVerifiedAfterItHasStarted(t *testing.T) {
	m, spec := newMachine(t), withDaemon("gasket", "nvidia")
	m.converge(spec).is(protocol.Done, "load gasket")

	first, _ := m.watchUntilVerified(spec)
	first.is(protocol.AwaitsDaemon).says("module nvidia is not loaded")
	m.do(Host.ProbeDaemon, spec).is(protocol.Failed)

	m.insert("nvidia", nil)
	m.do(Host.ProbeDaemon, spec).is(protocol.Done)
	m.wantNoDrift(spec)

	// The daemon restarts. That is no drift, which would take a slot, and it is reported once.
	m.rmmod("nvidia")
	lost, _ := m.watchUntilVerified(spec)
	lost.is(protocol.AwaitsDaemon)
	if m.record().Holdings[spec.Rule].Verified {
		t.Error("the rule is still verified without its module")
	}
	waited, verified := m.watchUntilVerified(spec)
	if waited.is(protocol.Done); verified {
		t.Error("the next watcher has verified the host without the module")
	}
	m.insert("nvidia", nil)
	if _, verified := m.watchUntilVerified(spec); !verified {
		t.Error("the host is not verified once the module is back")
	}
}

func TestADaemonReplacesARemovedModule(t *testing.T) {
	m, spec := newMachine(t), withDaemon("xe")
	spec.Remove = []string{"xe"}
	m.insert("xe", nil)
	m.converge(spec).is(protocol.NeedsSlot)
	m.displace(spec).is(protocol.Done, "unload xe")
	m.insert("xe", nil)
	m.wantNoDrift(spec)
	m.converge(spec).is(protocol.Done)
}

func TestInstallersThatReloadTheirDriverRunOnce(t *testing.T) {
	m, driver := newMachine(t), wants("driver", "xe")
	m.converge(driver).is(protocol.Done, "load xe")
	var installed []protocol.Spec
	for _, rule := range []string{"first", "second"} {
		spec := protocol.Spec{Rule: rule, State: protocol.State{HostState: rule, Installer: true}, StartsAfter: []string{driver.Rule}}
		m.converge(spec).is(protocol.NeedsInstaller)
		m.must(m.BeforeInstall(t.Context(), withBoot(m, spec)))
		for _, earlier := range installed {
			m.wantNoDrift(earlier)
		}
		m.rmmod("xe")
		m.insert("xe", nil)
		m.must(m.AfterInstall(t.Context(), withBoot(m, spec)))
		m.converge(spec).is(protocol.Done)
		installed = append(installed, spec)
		for _, each := range installed {
			m.wantNoDrift(each)
		}
	}
}

func TestAnInstallerRunsAgainOverADriverThatWasLoadedAnew(t *testing.T) {
	for name, reload := range map[string]func(*machine, protocol.Spec){
		"its module": func(m *machine, _ protocol.Spec) { m.rmmod("nvidia"); m.insert("nvidia", nil) },
		"its installer": func(m *machine, driver protocol.Spec) {
			m.must(m.BeforeInstall(t.Context(), withBoot(m, driver)))
			m.must(m.AfterInstall(t.Context(), withBoot(m, driver)))
		},
		"its daemon's pod": func(m *machine, driver protocol.Spec) { m.converge(driver).is(protocol.Done) },
	} {
		t.Run(name, func(t *testing.T) {
			m, driver, between := newMachine(t), withDaemon("nvidia"), wants("between", "xe")
			between.StartsAfter = []string{driver.Rule}
			spec := protocol.Spec{Rule: "mig", State: protocol.State{HostState: "mig", Installer: true}, StartsAfter: []string{between.Rule}}
			install := func() {
				m.converge(spec).is(protocol.NeedsInstaller)
				m.must(m.BeforeInstall(t.Context(), withBoot(m, spec)))
				m.must(m.AfterInstall(t.Context(), withBoot(m, spec)))
				m.converge(spec).is(protocol.Done)
				m.wantNoDrift(spec)
			}
			m.converge(driver).is(protocol.Done)
			m.insert("nvidia", nil)
			m.converge(between).is(protocol.Done, "load xe")
			install()
			m.converge(between).is(protocol.Done)
			m.converge(spec).is(protocol.Done)

			reload(m, driver)
			m.wantDrift(spec, "has been loaded anew")
			install()
		})
	}
}

func withBoot(m *machine, spec protocol.Spec) protocol.Spec {
	spec.Task.BootID = m.Records.BootID
	return spec
}

// busyFromBoot boots a host whose own apex drives a card of some class, and is in use.
func (m *machine) busyFromBoot(class string) {
	m.boot(function(card, class, "apex", "1"))
	m.udevLoadsApex("1")
	m.write(m.Sys, "module/apex/refcnt", "1\n")
	drivers := filepath.Join(m.Sys, "module/apex/drivers/pci:apex")
	m.must(os.MkdirAll(drivers, 0o755))
	m.must(os.Symlink(filepath.Join(m.Sys, "bus/pci/devices", card), filepath.Join(drivers, card)))
}

func TestABuildReplacesAModuleThatIsBusyFromBoot(t *testing.T) {
	const file, options = "etc/modprobe.d/zz-hwrules-rdma.a.conf", header + "options apex level=1\n"
	m, spec := newMachine(t), built("one")
	spec.Rule, spec.Persist = "rdma.a", true
	m.build(spec)

	m.busyFromBoot("0200")
	m.displace(spec).is(protocol.NeedsReboot).says("a disk or a network")
	m.wantFile(file, options)

	m.busyFromBoot("0300")
	m.displace(spec).is(protocol.NeedsReboot)
	blocked := options + "blacklist apex\ninstall apex /bin/false\n"
	m.wantFile(file, blocked)

	m.boot()
	m.converge(spec).is(protocol.Done, "load gasket", "load apex level=1")
	m.wantFile(file, blocked)
	m.restore(spec.Rule).is(protocol.Done)
	m.wantFile(file, options)
}
