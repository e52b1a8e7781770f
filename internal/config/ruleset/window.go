package ruleset

import (
	"time"

	// The image has no time zones of its own.
	_ "time/tzdata"

	"github.com/hwrules/hwrules/pkg/rule"
)

// maxWindows bounds the work of asking whether a pool is open, which every waiting node does.
const maxWindows = 32

// Window is a compiled maintenance window.
type Window struct {
	schedule *schedule
	zone     *time.Location
	duration time.Duration
}

// Opening is one occurrence of a window. Its times are in the window's zone.
type Opening struct {
	Opens  time.Time `json:"opens"`
	Closes time.Time `json:"closes"`
}

// NextOpening returns the window that is open now, or else the next to open. It is nil for a pool without windows.
func (p *Pool) NextOpening(now time.Time) *Opening {
	var first *Opening
	for _, w := range p.Windows {
		opens := w.schedule.next(now.Add(-w.duration), w.zone)
		if first == nil || opens.Before(first.Opens) {
			first = &Opening{Opens: opens, Closes: opens.Add(w.duration)}
		}
	}
	return first
}

// ClosedAt reports whether the window has yet to open. A pool without windows is never closed.
func (o *Opening) ClosedAt(now time.Time) bool { return o != nil && now.Before(o.Opens) }

// windows returns those that are valid.
func (c *checker) windows(at path, windows []rule.Window) []Window {
	switch {
	case c.has(at) && len(windows) == 0:
		c.errorf(at, "windows is empty; leave it out to allow disruptions at any time, or pause the pool with maxUnavailable: 0")
	case len(windows) > maxWindows:
		c.errorf(at, "the pool has %d windows; expected at most %d", len(windows), maxWindows)
		return nil
	}
	var compiled []Window
	for i, w := range windows {
		schedule, zone := c.schedule(at.in(i, "schedule"), w.Schedule), c.timeZone(at.in(i, "timeZone"), w.TimeZone)
		if w.Duration.Duration <= 0 {
			c.errorf(at.in(i, "duration"), "a window needs a positive duration, such as 4h")
		} else if schedule != nil && zone != nil {
			compiled = append(compiled, Window{schedule, zone, w.Duration.Duration})
		}
	}
	return compiled
}

func (c *checker) timeZone(at path, name string) *time.Location {
	zone, err := time.LoadLocation(name)
	// The local zone would be one for `hwrules status` and another for the controller.
	if err != nil || zone == time.Local {
		c.errorf(at, "unknown time zone %q; expected a name such as Europe/Berlin or UTC", name)
		return nil
	}
	return zone
}
