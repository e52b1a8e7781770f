package apply

import (
	"context"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/device"
)

func (m *machine) wantDrift(spec protocol.Spec, message string) {
	m.t.Helper()
	watch := func(h Host, ctx context.Context, spec protocol.Spec) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		return h.Watch(ctx, spec, Watcher{})
	}
	m.do(watch, spec).is(protocol.Drifted).says(message)
	if m.record().Holdings[spec.Rule].Verified {
		m.t.Error("still verified after drift")
	}
}

func (m *machine) wantNoDrift(spec protocol.Spec) {
	m.t.Helper()
	if found, err := m.verify(m.t.Context(), &sysfs.Scanner{Root: m.Sys}, spec); found != (finding{}) || err != nil {
		m.t.Errorf("found %+v, %v", found, err)
	}
}

func TestDrift(t *testing.T) {
	for message, change := range map[string]func(*machine){
		"module apex is not loaded": func(m *machine) { m.rmmod("apex") },
		`level="2", not "1"`:        func(m *machine) { m.write(m.Sys, "module/apex/parameters/level", "2\n") },
		"loaded anew":               func(m *machine) { m.rmmod("apex"); m.udevLoadsApex("1") },
		"no record":                 func(m *machine) { m.Records.BootID = "next"; m.udevLoadsApex("1") },
	} {
		m := newMachine(t)
		spec := wants("r", "apex", "level=1", "hidden=1")
		m.converge(spec).is(protocol.Done, "load gasket", "load apex hidden=1 level=1")
		m.wantNoDrift(spec)
		change(m)
		m.wantDrift(spec, message)
	}
}

func TestAddedDeviceIsDriftAndAnUnpluggedOneIsNot(t *testing.T) {
	first := gpu("0000:00:02.0", "4626")
	m := newMachine(t, first)
	m.converge(gpuRule(nil)).is(protocol.Done, "load i915")
	m.must(m.tree.Unplug(first))
	m.wantNoDrift(gpuRule(nil))
	m.plug(gpu("0000:03:00.0", "e20b"))
	m.wantDrift(gpuRule(nil), "device was added")
	m.converge(gpuRule(nil)).is(protocol.Done, "load xe")
	m.undo("gpu", unload).is(protocol.Done, "unload i915", "unload xe")
}

func TestDependentsWaitForTheWatcher(t *testing.T) {
	m := newMachine(t)
	spec, dependent := wants("r", "xe"), protocol.Spec{StartsAfter: []string{"r"}}
	stopped, stop := context.WithCancel(t.Context())
	stop()
	m.converge(spec).is(protocol.Done, "load xe")
	if m.Wait(stopped, dependent) == nil {
		t.Error("a dependent went on before the rule was verified")
	}

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	ended := make(chan error)
	go func() { ended <- m.Watch(ctx, spec, Watcher{}) }()
	m.must(m.Wait(ctx, dependent))
	cancel()
	m.must(<-ended)
	if m.Wait(stopped, dependent) == nil || len(m.calls) != 1 {
		t.Errorf("after a stop: still verified, or the host was changed: %q", m.calls)
	}
}

func TestVerdictEndsWithItsState(t *testing.T) {
	for name, end := range map[string]func(*machine){
		"new state": func(m *machine) { m.converge(wants("r", "i915")).is(protocol.NeedsSlot) },
		"undo":      func(m *machine) { m.undo("r", protocol.Task{Unload: true}).is(protocol.NeedsSlot) },
	} {
		m := newMachine(t)
		m.converge(wants("r", "xe")).is(protocol.Done, "load xe")
		m.wantNoDrift(wants("r", "xe"))
		if end(m); m.record().Holdings["r"].Verified {
			t.Errorf("%s: still verified", name)
		}
	}
}

func TestRecordOfALaterReleaseStopsEverything(t *testing.T) {
	m := newMachine(t)
	m.Records.RunDir = m.Root
	m.write(m.Root, "boot.json", `{"version":2,"claims":[]}`)
	m.displace(wants("r", "xe")).is(protocol.Failed).says("version 2")
	m.undo("r", unload).is(protocol.Failed)
	m.wantFile("boot.json", `{"version":2,"claims":[]}`)
}

func TestABlockedScanHoldsUpNoOtherRule(t *testing.T) {
	stick := sysfstest.USB("1-1", "1cf1", "0030")
	stick.Interfaces[0].Driver = "cdc_acm"
	spec := gpuRule(nil)
	spec.Devices["gpu"] = device.Spec{Match: []device.Match{{USB: &device.USB{Vendor: device.Values{"1cf1"}}}}}
	for name, command := range map[string]func(Host) error{
		"converge": func(h Host) error { return h.Converge(t.Context(), spec) },
		"verify": func(h Host) error {
			_, err := h.verify(t.Context(), &sysfs.Scanner{Root: h.Sys}, spec)
			return err
		},
	} {
		m := newMachine(t, stick)
		serial, err := m.tree.Lock(stick, "serial")
		m.must(err)
		ended := make(chan error)
		go func() { ended <- command(m.Host) }()
		answer, err := serial.AwaitReader()
		m.must(err)

		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		if err := m.Converge(ctx, wants("other", "xe")); err != nil {
			t.Errorf("beside a blocked %s: %v", name, err)
		}
		cancel()
		m.must(answer("A"))
		m.must(<-ended)
	}
}
