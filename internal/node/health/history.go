package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/node/reportdir"
)

const (
	// A fault clears once its check has passed for a time that doubles with each relapse. That bounds the writes of a device that flaps.
	firstRecovery   = 30 * time.Second
	longestRecovery = time.Hour
	// confirmation keeps one read of all ones, as during a reset, from being a fault.
	confirmation = 3 * time.Second
	dropWindow   = 10 * time.Minute
	// suspectDrops within dropWindow are more than firmware and replugging explain.
	suspectDrops = 5
	// warningTime is how long a warning outlasts its cause.
	warningTime = time.Hour
)

// history is one device's, by its address. It does no I/O.
type history struct {
	reportdir.CheckedDevice
	// seenAt is the last poll that found the device.
	seenAt time.Time
	timers map[faultID]*timer
	// drops are the times at which it has left its bus.
	drops []time.Time
	// pcieErrors is nil until they have been read.
	pcieErrors         *int64
	erredAt, flappedAt time.Time
	// wasReset spares the faults their recovery time at the next poll.
	wasReset bool
}

type faultID struct{ device, check, digest string }

func idOf(f protocol.Fault) faultID { return faultID{f.Device, f.Check, f.Digest} }

type timer struct {
	failingSince, failedAt time.Time
	// relapses counts the times that the check has become a fault, without a long pause between them.
	relapses int
}

func (t *timer) recovery() time.Duration {
	return min(firstRecovery<<min(max(t.relapses-1, 0), 8), longestRecovery)
}

// update adds one poll. It reports whether a check fails that is not yet a fault.
func (h *history) update(s Subject, r reading, now time.Time) (undecided bool) {
	h.Hardware, h.Matches, h.seenAt = protocol.HardwareOf(s.Device), s.Matches, now
	h.noteWarnings(s, r, now)
	failures := h.failures(s, r)
	fails := func(id faultID) bool {
		return slices.ContainsFunc(failures, func(f failure) bool { return idOf(f.Fault) == id })
	}
	for id, t := range h.timers {
		if !fails(id) {
			t.failingSince = time.Time{}
		}
		if now.Sub(t.failedAt) > 2*longestRecovery {
			delete(h.timers, id)
		}
	}
	h.Faults = slices.DeleteFunc(slices.Clone(h.Faults), func(f protocol.Fault) bool {
		t := h.timer(idOf(f), now)
		isDeleted := f.Device != "" && !slices.ContainsFunc(s.checks, func(c check) bool { return c.owner == f.Device && c.digest == f.Digest })
		// Pools that wait for an edited check go by the earlier one, whose fault so stays while the edited one fails.
		stillFails := slices.ContainsFunc(failures, func(now failure) bool { return now.Device == f.Device && now.Check == f.Check })
		return !stillFails && (isDeleted || h.wasReset || now.Sub(t.failedAt) >= t.recovery())
	})
	for _, f := range failures {
		t := h.timer(idOf(f.Fault), now)
		t.failingSince, t.failedAt = cmp.Or(t.failingSince, now), now
		switch {
		case slices.ContainsFunc(h.Faults, func(known protocol.Fault) bool { return idOf(known) == idOf(f.Fault) }):
		case now.Sub(t.failingSince) >= f.delay:
			h.Faults, t.relapses = append(h.Faults, f.Fault), t.relapses+1
		default:
			undecided = true
		}
	}
	h.wasReset = false
	return undecided
}

// timer begins one for a fault that an earlier process has found, too.
func (h *history) timer(id faultID, now time.Time) *timer {
	if h.timers == nil {
		h.timers = map[faultID]*timer{}
	}
	if h.timers[id] == nil {
		h.timers[id] = &timer{failedAt: now}
	}
	return h.timers[id]
}

// noteInstance starts the latches afresh for a device that has come back.
func (h *history) noteInstance(instance uint64) {
	if instance != h.Instance {
		h.Latches, h.pcieErrors = reportdir.Latches{Instance: instance}, nil
	}
}

// noteDrops takes those since the last poll.
func (h *history) noteDrops(count int, now time.Time) {
	h.drops = slices.DeleteFunc(h.drops, func(at time.Time) bool { return now.Sub(at) > dropWindow })
	h.drops = append(h.drops, slices.Repeat([]time.Time{now}, count)...)
}

func (h *history) noteReset() {
	h.Latches, h.drops, h.pcieErrors = reportdir.Latches{Instance: h.Instance}, nil, nil
	h.erredAt, h.flappedAt, h.wasReset = time.Time{}, time.Time{}, true
}

func (h *history) noteWarnings(s Subject, r reading, now time.Time) {
	fatal, knowsFatal := r.attributes[pcieErrors].values("TOTAL_ERR_FATAL").total()
	others, knowsOthers := r.attributes[pcieErrors].values("TOTAL_ERR_NONFATAL").total()
	if knowsFatal && knowsOthers {
		if h.pcieErrors != nil && fatal+others > *h.pcieErrors {
			h.erredAt = now
		}
		h.pcieErrors = new(fatal + others)
	}
	if s.Bus == sysfs.USB && len(h.drops) >= suspectDrops {
		h.flappedAt = now
	}
}

// failures also notes the first value of each counter.
func (h *history) failures(s Subject, r reading) []failure {
	var failures []failure
	if r.readsAllOnes() {
		failures = append(failures, builtIn("on-the-bus", "its configuration space has read all ones", untilItPasses, confirmation))
	}
	if r.binding != 0 && r.binding != h.WedgedUnder {
		h.WedgedUnder = 0
	}
	if h.WedgedUnder != 0 {
		failures = append(failures, builtIn("not-wedged", "its driver has declared it wedged", "its driver binds again", 0))
	}
	if h.FailedTest != "" {
		failures = append(failures, builtIn("test", h.FailedTest, untilReplugged, 0))
	}
	for _, c := range s.checks {
		values := r.attributes[c.Attribute].values(c.Line)
		cause := c.whyFails(values)
		switch {
		case c.Rises && h.hasRisen(c.digest, values):
			cause = c.Attribute + " has risen"
		case c.Drops > 0 && len(h.drops) >= c.Drops:
			cause = fmt.Sprintf("it has dropped off its bus %d times within ten minutes", c.Drops)
		}
		if cause != "" {
			failures = append(failures, c.failure(cause))
		}
	}
	return failures
}

// hasRisen stays true while the counter cannot be read, since a device that nobody may use soon sleeps.
func (h *history) hasRisen(digest string, values files) bool {
	total, known := values.total()
	first, seen := h.Counters[digest]
	if !known {
		return seen && slices.ContainsFunc(h.Faults, func(f protocol.Fault) bool { return f.Digest == digest })
	}
	if seen && total >= first {
		return total > first
	}
	if h.Counters == nil {
		h.Counters = map[string]int64{}
	}
	h.Counters[digest] = total
	return false
}

func (h *history) health(now time.Time) protocol.Health {
	health := protocol.Health{Faults: h.Faults}
	if now.Sub(h.erredAt) < warningTime {
		health.Warnings = append(health.Warnings, "it has had an uncorrectable PCIe error within the last hour")
	}
	if now.Sub(h.flappedAt) < warningTime {
		health.Warnings = append(health.Warnings, "it has kept dropping off its bus within the last hour")
	}
	return health
}
