package sim

import (
	"maps"
	"slices"
	"time"
)

// queue is a work queue on the world's clock.
type queue struct {
	now   func() time.Time
	ready map[string]bool
	// later keeps the earliest time that was asked for.
	later map[string]time.Time
}

func newQueue(now func() time.Time) *queue {
	return &queue{now: now, ready: map[string]bool{}, later: map[string]time.Time{}}
}

func (q *queue) Add(key string) { q.ready[key] = true }

func (q *queue) AddAfter(key string, delay time.Duration) {
	if at, former := q.now().Add(delay), q.later[key]; former.IsZero() || at.Before(former) {
		q.later[key] = at
	}
}

func (q *queue) requeue(delay time.Duration) { q.AddAfter("", delay) }

func (q *queue) isDue(key string) bool {
	at, waits := q.later[key]
	return waits && !q.now().Before(at)
}

func (q *queue) anyDue() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(q.later)), q.isDue)
}

// take reports whether a key was queued.
func (q *queue) take(key string) bool {
	queued := q.ready[key] || q.isDue(key)
	if delete(q.ready, key); q.isDue(key) {
		delete(q.later, key)
	}
	return queued
}

func (q *queue) takeAll() []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(q.ready)), maps.Keys(q.later))
	slices.Sort(keys)
	return slices.DeleteFunc(keys, func(key string) bool { return !q.take(key) })
}
