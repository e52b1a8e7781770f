package health

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/hardware/uevent"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/node/reportdir"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/label"
)

const (
	address = "0000:01:00.0"
	allOnes = "\xff\xff\xff\xff"
)

var cold = device.Check{Name: "responds", Attribute: "apex/*/temp", Below: new(-40000)}

// host has one device, which the Device "card" matches, and a clock that only the test moves.
type host struct {
	t       *testing.T
	tree    *sysfstest.Tree
	device  sysfs.Device
	spec    device.Spec
	config  Config
	monitor *Monitor
	now     time.Time
	changes int
}

func card() sysfs.Device {
	d := sysfstest.PCI(address, "1ac1", "089a", "0880")
	d.Driver = "apex"
	return d
}

func newHost(t *testing.T, d sysfs.Device, checks ...device.Check) *host {
	tree, err := sysfstest.New(t.TempDir(), d)
	h := &host{t: t, tree: tree, device: d, spec: device.Spec{Health: checks}, now: time.Now()}
	h.check(err)
	h.config = Config{Sysfs: tree.Root, ReportsDir: t.TempDir(), BootID: "boot", Interval: time.Hour, Changed: func() { h.changes++ }, Log: slog.New(slog.DiscardHandler)}
	h.restart()
	return h
}

func (h *host) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *host) restart() {
	monitor := NewMonitor(h.config)
	h.t.Cleanup(func() { h.check(monitor.writer.Close()) })
	h.monitor = monitor
}

func (h *host) path(name string) string {
	return filepath.Join(h.tree.Root, "bus", string(h.device.Bus), "devices", h.device.Address, name)
}

func (h *host) write(name, text string) {
	h.t.Helper()
	h.check(errors.Join(os.MkdirAll(filepath.Dir(h.path(name)), 0o755), os.WriteFile(h.path(name), []byte(text), 0o644)))
}

func (h *host) subjects() []Subject {
	devices := sysfs.Scan(h.tree.Root).Devices
	matches := make([][]string, len(devices))
	for i := range matches {
		matches[i] = []string{"card"}
	}
	return Subjects(devices, matches, map[string]device.Spec{"card": h.spec})
}

// after polls once, and returns what is then found.
func (h *host) after(pause time.Duration) protocol.Health {
	h.now = h.now.Add(pause)
	subjects := h.subjects()
	h.monitor.Follow(subjects)
	h.monitor.poll(h.now)
	return h.monitor.Follow(subjects)[PlaceOf(h.device)]
}

// expect polls, and compares the names of the failing checks, both as the source and as a rule's pod learn them.
func (h *host) expect(pause time.Duration, want string) {
	h.t.Helper()
	for _, found := range []protocol.Health{h.after(pause), FindingsOf(reportdir.Health(h.config.ReportsDir, "boot"))[PlaceOf(h.device)]} {
		var names []string
		for _, fault := range found.Faults {
			names = append(names, fault.Check)
		}
		if got := strings.Join(names, " "); got != want {
			h.t.Fatalf("the device fails %q, want %q", got, want)
		}
	}
}

// ask leaves a request as a one-shot pod does, without waiting for the answer.
func (h *host) ask(request reportdir.Request) {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	request.BootID = "boot"
	if err := reportdir.Ask(ended, h.config.ReportsDir, request); err == nil {
		h.t.Fatal("a request was answered without a poll")
	}
}

func TestWhatMakesACheckFail(t *testing.T) {
	for name, c := range map[string]struct {
		check         device.Check
		fails, passes []string
	}{
		"below":     {device.Check{Below: new(-40000)}, []string{"-89700\n"}, []string{"-40000", "55000\n", "n/a", "", "-1e9"}},
		"above":     {device.Check{Above: new(9)}, []string{"10", "010", "0x0a"}, []string{"9", "ten"}},
		"equals":    {device.Check{Equals: device.Values{"dead", "in reset"}}, []string{"dead\n", "in reset"}, []string{"alive", "undead"}},
		"notEquals": {device.Check{NotEquals: device.Values{"live"}}, []string{"dead"}, []string{"live\n", "\n"}},
		"line":      {device.Check{Line: "ue", Above: new(0)}, []string{"ue: 1\nce: 0\n", "ue 2"}, []string{"ue: 0\nce: 7\n", "7"}},
		"huge":      {device.Check{NotEquals: device.Values{"live"}}, nil, []string{strings.Repeat("x", 5000)}},
	} {
		t.Run(name, func(t *testing.T) {
			c.check.Name, c.check.Attribute = "it", "state"
			for want, values := range map[string][]string{"it": c.fails, "": c.passes} {
				for _, value := range values {
					h := newHost(t, card(), c.check)
					h.expect(0, "")
					h.write("state", value)
					h.expect(time.Second, want)
				}
			}
		})
	}
}

func TestAFaultComesAfterItsDelayAndGoesAfterItsRecovery(t *testing.T) {
	slow := cold
	slow.For = "10s"
	h := newHost(t, card(), slow)
	for _, value := range []string{"-89700", "40000", "-89700"} {
		h.write("apex/apex_0/temp", value)
		h.expect(5*time.Second, "")
		h.expect(5*time.Second, "")
	}
	h.expect(5*time.Second, "responds")
	want := map[string]string{label.FaultyPrefix + "card": "1"}
	if diff := cmp.Diff(want, h.monitor.Follow(h.subjects()).TroubleLabels(h.subjects())); diff != "" {
		t.Error(diff)
	}
	h.restart()
	h.expect(time.Second, "responds")
	h.write("apex/apex_0/temp", "40000")
	h.expect(25*time.Second, "responds")
	h.expect(5*time.Second, "")
}

func TestAFaultGoesWithItsCheckAndWithTheBoot(t *testing.T) {
	h := newHost(t, card(), cold)
	h.write("apex/apex_0/temp", "-89700")
	h.expect(0, "responds")
	if found := reportdir.Health(h.config.ReportsDir, "another boot"); len(found) > 0 {
		t.Errorf("another boot finds %+v", found)
	}
	h.spec.Health = nil
	h.expect(time.Second, "")
}

func TestAnEditedCheckDoesNotCountForAPoolThatLacksIt(t *testing.T) {
	h := newHost(t, card(), cold)
	h.write("apex/apex_0/temp", "-89700")
	findings := Findings{PlaceOf(h.device): h.after(0)}
	earlier := cold
	earlier.Below = new(-99999)
	for want, devices := range map[bool][]map[string]device.Spec{
		true:  {{"card": h.spec}, {"another": {}}},
		false: {{"card": {}}, {"card": {Health: []device.Check{earlier}}}},
	} {
		for _, specs := range devices {
			if got := findings.FaultOf(h.device, specs) != nil; got != want {
				t.Errorf("whether the fault counts with %+v is %t", specs, got)
			}
		}
	}
}

func TestADeviceThatFlapsCausesFewWrites(t *testing.T) {
	for _, period := range []int{2, 8, 50, 200} {
		h := newHost(t, card(), cold)
		for i := range 4 * 60 {
			h.write("apex/apex_0/temp", map[bool]string{true: fmt.Sprint(-89700 - i), false: "40000"}[i%period == 0])
			h.after(15 * time.Second)
		}
		if h.changes == 0 || h.changes > 14 {
			t.Errorf("a fault at every %d polls has changed the findings %d times in an hour", period, h.changes)
		}
	}
}

func TestACounterThatHasRisenStaysAFaultUntilAReset(t *testing.T) {
	h := newHost(t, card(), device.Check{Name: "pcie", Attribute: "aer_dev_fatal", Line: "TOTAL_ERR_FATAL", Rises: true})
	count := func(errors int) {
		h.write("aer_dev_fatal", fmt.Sprintf("DLP 0\nTOTAL_ERR_FATAL %d\n", errors))
		h.write("aer_dev_nonfatal", "TOTAL_ERR_NONFATAL 0\n")
	}
	count(3)
	h.expect(0, "")
	h.restart()
	count(4)
	h.expect(time.Second, "pcie")
	h.write("power/runtime_status", "suspended")
	h.expect(3*time.Hour, "pcie")
	h.write("power/runtime_status", "active")
	h.ask(reportdir.Request{Address: address})
	h.expect(time.Second, "")
	h.expect(time.Second, "")
	h.ask(reportdir.Request{Address: address, FailedTest: "the sum is wrong"})
	h.expect(time.Hour, "test")
	h.expect(time.Hour, "test")
	if left := reportdir.Requests(h.config.ReportsDir); len(left) > 0 {
		t.Errorf("these are not answered: %v", left)
	}
}

func TestARequestWaitsWhileACheckIsUndecided(t *testing.T) {
	h := newHost(t, card())
	h.write("config", allOnes)
	h.ask(reportdir.Request{Address: address})
	for _, waiting := range []int{1, 0} {
		h.after(5 * time.Second)
		if got := len(reportdir.Requests(h.config.ReportsDir)); got != waiting {
			t.Fatalf("%d requests wait, want %d", got, waiting)
		}
	}
	h.expect(0, "on-the-bus")
}

func TestAllOnesAreAFaultOnlyOfAPhysicalFunctionThatIsAwake(t *testing.T) {
	function := card()
	function.PhysFn = "0000:00:01.0"
	for name, c := range map[string]struct {
		device            sysfs.Device
		file, state, want string
	}{
		"awake":            {card(), "power/runtime_status", "active\n", "on-the-bus"},
		"asleep":           {card(), "power/runtime_status", "suspended\n", ""},
		"switched off":     {card(), "power_state", "D3cold\n", ""},
		"virtual function": {function, "power_state", "D0\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t, c.device)
			h.write("config", allOnes+allOnes)
			h.write(c.file, c.state)
			h.expect(0, "")
			h.expect(DefaultInterval, c.want)
		})
	}
}

func TestAWedgedGPUIsFaultyUntilItsDriverBindsAgain(t *testing.T) {
	h := newHost(t, card())
	h.expect(0, "")
	event := uevent.Event{Subsystem: "drm", Path: "/devices/pci0000:00/" + address + "/drm/card0", Wedged: "none"}
	h.monitor.Notice(event)
	h.expect(time.Second, "")
	event.Wedged = "rebind,bus-reset"
	h.monitor.Notice(event)
	h.expect(time.Second, "not-wedged")
	h.restart()
	// The old link stays, so that the new one has another inode.
	h.check(os.Rename(h.path("driver"), h.path("unbound")))
	h.expect(time.Hour, "not-wedged")
	h.check(os.Symlink("apex", h.path("driver")))
	h.expect(time.Minute, "")
}

func TestPCIeErrorsAndDropsOnlyWarn(t *testing.T) {
	h := newHost(t, card())
	h.write("aer_dev_fatal", "TOTAL_ERR_FATAL 0\n")
	for count, want := range []int{0, 1, 1} {
		h.write("aer_dev_nonfatal", fmt.Sprintf("TOTAL_ERR_NONFATAL %d\n", 7+count))
		if got := h.after(time.Minute); len(got.Warnings) != want || len(got.Faults) > 0 {
			t.Errorf("after %d errors: %+v", count, got)
		}
	}
	if got := h.after(time.Hour); got.IsTroubled() || h.changes != 2 {
		t.Errorf("an hour later, after %d changes: %+v", h.changes, got)
	}

	for faults, checks := range [][]device.Check{nil, {{Name: "stays", Drops: 5}}} {
		stick := newHost(t, sysfstest.USB("1-1", "051d", "0002"), checks...)
		// Of these five, a poll sees only the last.
		for _, drops := range []int{2, 2, 1} {
			if got := stick.after(time.Second); got.IsTroubled() {
				t.Fatalf("too early: %+v", got)
			}
			for range drops {
				stick.monitor.Notice(uevent.Event{Action: "remove", Subsystem: "usb", Path: "/devices/usb1/1-1/1-1:1.0"})
				stick.monitor.Notice(uevent.Event{Action: "remove", Subsystem: "usb", Path: "/devices/usb1/1-1"})
			}
		}
		stick.check(stick.tree.Unplug(stick.device))
		stick.after(time.Second)
		stick.check(stick.tree.Plug(stick.device))
		if got := stick.after(time.Second); len(got.Warnings) != 1 || len(got.Faults) != faults {
			t.Errorf("with %d checks: %+v", len(checks), got)
		}
		stick.expect(11*time.Minute, "")
	}
}

func TestAnAttributeThatBlocksOrLeavesItsDeviceHoldsUpNothing(t *testing.T) {
	dead := device.Values{"dead"}
	h := newHost(t, card(), cold, device.Check{Name: "hangs", Attribute: "hangs", Equals: dead}, device.Check{Name: "escapes", Attribute: "link/state", Equals: dead})
	h.write("apex/apex_0/temp", "-89700")
	h.check(h.tree.Write(map[string]string{"devices/state": "dead"}))
	h.check(errors.Join(os.Symlink("../..", h.path("link")), syscall.Mkfifo(h.path("hangs"), 0o644)))
	for range 20 {
		h.expect(time.Second, "responds")
	}
	blocked := 0
	for range h.monitor.reader.underWay.Range {
		blocked++
	}
	if blocked != 1 {
		t.Errorf("%d reads are blocked, want 1", blocked)
	}
	h.write("hangs", "")
}

func TestACensusCountsOnlyWhatAChangeCouldLose(t *testing.T) {
	with := func(at, driver, physFn string) sysfs.Device {
		d := sysfstest.PCI(at, "10de", "2330", "0302")
		d.Driver, d.PhysFn = driver, physFn
		return d
	}
	h := newHost(t, card(), cold)
	h.write("apex/apex_0/temp", "-89700")
	h.check(h.tree.Plug(with("0000:02:00.0", "nvidia", ""), with("0000:02:00.1", "nvidia", "0000:02:00.0"), with("0000:03:00.0", "vfio-pci", ""), with("0000:04:00.0", "", "")))
	labels := Findings{PlaceOf(h.device): h.after(0)}.CensusLabels(h.subjects(), map[string]device.Spec{"card": h.spec})
	if got, want := protocol.ParseCensus(labels[label.WorkingPrefix+"card"]), (protocol.Census{Working: 3, Bound: 1, Lent: 1, Digest: protocol.MatchDigest(h.spec)}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestLendingADeviceIsNoLoss(t *testing.T) {
	census := func(d sysfs.Device) protocol.Census {
		return protocol.ParseCensus(Findings{}.CensusLabels([]Subject{{Device: d, Matches: []string{"card"}}}, nil)[label.WorkingPrefix+"card"])
	}
	pci := func(driver string) protocol.Census { return census(sysfs.Device{Bus: sysfs.PCI, Driver: driver}) }
	usb := func(driver string) protocol.Census {
		return census(sysfs.Device{Bus: sysfs.USB, Driver: "usb", Interfaces: []sysfs.Interface{{Driver: driver}}})
	}
	for name, c := range map[string]struct {
		before, after protocol.Census
		isLoss        bool
	}{
		"to a VM":             {pci("nvidia"), pci("vfio-pci"), false},
		"from a VM to nobody": {pci("vfio-pci"), pci(""), false},
		"to NUT":              {usb("usbhid"), usb("usbfs"), false},
		"after rtl_test":      {usb("dvb_usb_rtl28xxu"), usb(""), false},
		"a card left unbound": {pci("nvidia"), pci(""), true},
	} {
		if c.after.IsBelow(c.before) != c.isLoss {
			t.Errorf("%s: %+v became %+v", name, c.before, c.after)
		}
	}
}

func TestAFaultOutlastsAnEditOfItsCheck(t *testing.T) {
	h := newHost(t, card(), device.Check{Name: "cool", Attribute: "temp", Above: new(90)})
	h.write("temp", "100")
	h.expect(0, "cool")
	earlier := map[string]device.Spec{"card": h.spec}
	for _, limit := range []int{95, 110} {
		h.spec.Health = []device.Check{{Name: "cool", Attribute: "temp", Above: new(limit)}}
		if fault := (Findings{PlaceOf(h.device): h.after(time.Minute)}).FaultOf(h.device, earlier); (fault != nil) != (limit < 100) {
			t.Errorf("with a limit of %d, a pool with the earlier check finds %v", limit, fault)
		}
	}
}
