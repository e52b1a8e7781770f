// Package stages keeps the leader's record of the edits that have yet to reach each pool. Package rollout/stage decides,
// and package documents stores the record, in one write with the documents that it builds on.
package stages

import (
	"log/slog"
	"sync/atomic"
	"time"

	"k8s.io/utils/ptr"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/rollout/stage"
)

// checkDelay gathers the changes of many nodes into one look at the pools.
const checkDelay = time.Second

// Tracker is safe for concurrent use.
type Tracker struct {
	Witness stage.Witness
	Now     func() time.Time
	// Requeue leads to a sync of the documents.
	Requeue kube.Requeue

	stored atomic.Pointer[stage.Progress]
}

// Stored returns the record as it was last stored.
func (t *Tracker) Stored() stage.Progress { return ptr.Deref(t.stored.Load(), nil) }

// SetStored takes a record once it is known to be stored.
func (t *Tracker) SetStored(progress stage.Progress) {
	for name, former := range t.Stored() {
		if pool, staged := progress[name]; staged && former.Waits() && !pool.Waits() {
			slog.Info("the pool now runs the documents in force", "pool", name, "edits", former.Edits())
		}
	}
	t.stored.Store(&progress)
}

// Promoted lets through the edits that have soaked. The nodes must already be planned for set, or they are no evidence.
func (t *Tracker) Promoted(progress stage.Progress, set *ruleset.Set) stage.Progress {
	progress, soakEnds := progress.Promoted(set, t.Witness, t.Now())
	if !soakEnds.IsZero() {
		t.Requeue(soakEnds.Sub(t.Now()))
	}
	return progress
}

// Recheck is called after whatever may have proved an edit, or disproved it.
func (t *Tracker) Recheck() {
	if t.Stored().Waits() {
		t.Requeue(checkDelay)
	}
}
