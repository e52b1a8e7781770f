package health

import (
	"context"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/uevent"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/node/reportdir"
)

// DefaultInterval is the time between two checks of a device.
const DefaultInterval = 5 * time.Second

// Place is where a device is.
type Place struct {
	Bus     sysfs.Bus
	Address string
}

// PlaceOf is that of a scanned device.
func PlaceOf(d sysfs.Device) Place { return Place{d.Bus, d.Address} }

// Findings has the devices of which there is something to tell.
type Findings map[Place]protocol.Health

// Config says where a Monitor runs.
type Config struct {
	Sysfs, ReportsDir, BootID string
	Interval                  time.Duration
	// Changed is called when the findings have changed.
	Changed func()
	Log     *slog.Logger
}

// Monitor checks devices apart from the source's scans, so that neither waits for the other.
type Monitor struct {
	config Config
	wake   chan struct{}

	// Only Run touches these.
	reader    reader
	writer    *reportdir.Writer
	histories map[Place]*history
	// noted are the requests that have been acted on, and wait for their answer.
	noted       map[string]bool
	writeFailed bool

	mutex    sync.Mutex
	subjects []Subject
	// wedged has the bindings that have been declared so since the last poll.
	wedged map[Place]uint64
	// drops are counted from uevents, since a scan can miss a device that leaves and returns at once.
	drops    map[Place]int
	findings Findings
}

// NewMonitor takes over the faults that an earlier process has found in this boot.
func NewMonitor(config Config) *Monitor {
	m := &Monitor{
		config: config, wake: make(chan struct{}, 1), writer: reportdir.NewSourceWriter(config.ReportsDir),
		histories: map[Place]*history{}, wedged: map[Place]uint64{}, drops: map[Place]int{}, findings: Findings{},
	}
	for _, d := range reportdir.Health(config.ReportsDir, config.BootID) {
		place := Place{d.Bus, string(d.Address)}
		if m.histories[place] = (&history{CheckedDevice: d}); len(d.Faults) > 0 {
			m.findings[place] = protocol.Health{Faults: d.Faults}
		}
	}
	return m
}

// Follow says which devices there are after a scan, and returns what has been found so far.
func (m *Monitor) Follow(subjects []Subject) Findings {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.subjects = subjects
	select {
	case m.wake <- struct{}{}:
	default:
	}
	return m.findings
}

// Notice takes a uevent, which may say that a device has left its bus, or declare a GPU wedged.
func (m *Monitor) Notice(event uevent.Event) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if event.Action == "remove" {
		m.drops[Place{sysfs.Bus(event.Subsystem), filepath.Base(event.Path)}]++
	}
	if event.Subsystem != "drm" || event.Wedged == "" || event.Wedged == "none" {
		return
	}
	dir, _, _ := strings.Cut(filepath.Join(m.config.Sysfs, event.Path), "/drm/")
	for _, s := range m.subjects {
		if s.Path == dir {
			m.wedged[PlaceOf(s.Device)] = inode(filepath.Join(dir, "driver"))
		}
	}
}

// Run checks the devices from the first call of Follow until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	defer m.writer.Close()
	var due <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.wake:
		case <-due:
		}
		if due = nil; m.poll(time.Now()) {
			due = time.After(m.config.Interval)
		}
	}
}

// poll reports whether there is any device to check.
func (m *Monitor) poll(now time.Time) bool {
	// The requests are read first, so that their answer is from after they were made.
	requests := reportdir.Requests(m.config.ReportsDir)
	m.mutex.Lock()
	subjects, wedged, drops := m.subjects, m.wedged, m.drops
	m.wedged, m.drops = map[Place]uint64{}, map[Place]int{}
	m.mutex.Unlock()
	for place, h := range m.histories {
		h.noteDrops(drops[place], now)
	}

	var checked []reportdir.CheckedDevice
	findings, undecided := Findings{}, false
	for i, r := range m.reader.readAll(subjects) {
		s, place := subjects[i], PlaceOf(subjects[i].Device)
		if m.histories[place] == nil {
			m.histories[place] = &history{}
		}
		h := m.histories[place]
		h.noteInstance(r.instance)
		h.WedgedUnder = max(h.WedgedUnder, wedged[place])
		m.noteRequests(h, s, requests)
		undecided = h.update(s, r, now) || undecided
		if checked = append(checked, h.CheckedDevice); h.health(now).IsTroubled() {
			findings[place] = h.health(now)
		}
	}
	m.forgetAbsent(now)
	m.publish(checked, findings)
	m.answer(requests, undecided)
	return len(subjects) > 0
}

func (m *Monitor) noteRequests(h *history, s Subject, requests map[string]reportdir.Request) {
	for file, request := range requests {
		switch {
		case m.noted[file] || request.BootID != m.config.BootID || request.Address != s.Address:
		case request.FailedTest != "":
			h.FailedTest = request.FailedTest
		default:
			h.noteReset()
		}
	}
}

// forgetAbsent remembers a device that has left for as long as its drops count.
func (m *Monitor) forgetAbsent(now time.Time) {
	maps.DeleteFunc(m.histories, func(_ Place, h *history) bool {
		if !h.seenAt.Equal(now) {
			h.noteInstance(0)
		}
		return now.Sub(h.seenAt) > dropWindow
	})
}

func (m *Monitor) publish(checked []reportdir.CheckedDevice, findings Findings) {
	err := m.writer.PutHealth(m.config.BootID, checked)
	if err != nil && !m.writeFailed {
		m.config.Log.Error("Faulty devices stay on offer", "error", err)
	}
	m.writeFailed = err != nil
	m.mutex.Lock()
	former := m.findings
	m.findings = findings
	m.mutex.Unlock()
	if reflect.DeepEqual(former, findings) {
		return
	}
	for place, health := range findings {
		if !slices.Equal(health.Faults, former[place].Faults) {
			m.config.Log.Warn("a device's faults have changed", "address", place.Address, "faults", health.Faults)
		}
	}
	m.config.Changed()
}

// answer waits while a check fails that is not yet a fault, since "not Faulty" would then say too much.
func (m *Monitor) answer(requests map[string]reportdir.Request, undecided bool) {
	m.noted = map[string]bool{}
	for file := range requests {
		m.noted[file] = undecided || m.writeFailed || os.Remove(file) != nil
	}
}
