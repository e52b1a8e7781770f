package source

import (
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/label"
)

// gracePeriod delays removing a label or lowering a count. New labels and higher counts are published at once.
type gracePeriod struct {
	duration time.Duration
	labels   map[string]string
	// inherited are the keys from before a restart that this process has not yet found for itself.
	inherited map[string]bool
	losses    map[string]loss
}

// loss is a label that is gone or, for a count, lower.
type loss struct {
	since time.Time
	found string
}

func newGracePeriod(grace time.Duration, published map[string]string) *gracePeriod {
	g := &gracePeriod{duration: grace, labels: published, inherited: map[string]bool{}}
	for key := range published {
		g.inherited[key] = true
	}
	return g
}

// next returns the labels to publish, and the time at which the first delayed change is due, or zero.
// incomplete means that some input has never been read. Inherited labels then stay, since they may come from that input.
func (g *gracePeriod) next(found map[string]string, incomplete bool, now time.Time) (map[string]string, time.Time) {
	labels := maps.Clone(found)
	losses := map[string]loss{}
	var due time.Time
	for key, old := range g.labels {
		value, present := found[key]
		if present && !isLowerCount(key, value, old) {
			delete(g.inherited, key)
			continue
		}
		if incomplete && g.inherited[key] {
			labels[key] = old
			continue
		}
		l, known := g.losses[key]
		if !known || isLowerCount(key, value, l.found) {
			// Each device that goes gets the whole period.
			l.since = now
		}
		if end := l.since.Add(g.duration); now.Before(end) {
			labels[key], losses[key] = old, loss{l.since, value}
			due = earlier(due, end)
		}
	}
	g.labels, g.losses = labels, losses
	return labels, due
}

func isLowerCount(key, value, than string) bool {
	if strings.HasPrefix(key, label.WorkingPrefix) {
		now, before := protocol.ParseCensus(value), protocol.ParseCensus(than)
		return (value == "" || now.Digest == before.Digest) && now.IsBelow(before)
	}
	a, _ := strconv.Atoi(value) // an absent count is 0
	b, _ := strconv.Atoi(than)
	return match.IsCount(key) && a < b
}

// earlier returns the earlier of two times, where the zero time means never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
