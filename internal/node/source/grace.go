package source

import (
	"maps"
	"strconv"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/match"
)

// holder delays the loss of labels. Gains pass at once.
type holder struct {
	grace  time.Duration
	labels map[string]string
	// inherited are the keys from before a restart that this process has not yet found for itself.
	inherited map[string]bool
	losses    map[string]loss
}

// loss is a label that is gone or, for a count, lower.
type loss struct {
	since time.Time
	found string
}

func newHolder(grace time.Duration, published map[string]string) *holder {
	h := &holder{grace: grace, labels: published, inherited: map[string]bool{}}
	for key := range published {
		h.inherited[key] = true
	}
	return h
}

// next returns the labels to publish, and when the first held one is due to go, or zero.
// While blind, some input has never been read, and may be what explains the inherited labels.
func (h *holder) next(found map[string]string, blind bool, now time.Time) (map[string]string, time.Time) {
	labels := maps.Clone(found)
	losses := map[string]loss{}
	var due time.Time
	for key, old := range h.labels {
		value, present := found[key]
		if present && !fewer(key, value, old) {
			delete(h.inherited, key)
			continue
		}
		if blind && h.inherited[key] {
			labels[key] = old
			continue
		}
		l, known := h.losses[key]
		if !known || fewer(key, value, l.found) {
			// Each device that goes gets the whole period.
			l.since = now
		}
		if end := l.since.Add(h.grace); now.Before(end) {
			labels[key], losses[key] = old, loss{l.since, value}
			due = earlier(due, end)
		}
	}
	h.labels, h.losses = labels, losses
	return labels, due
}

func fewer(key, value, than string) bool {
	a, _ := strconv.Atoi(value) // an absent count is 0
	b, _ := strconv.Atoi(than)
	return match.IsCount(key) && a < b
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
