// Package stages keeps the leader's record of the edits that have yet to reach each pool. Package rollout/stage decides,
// and package documents stores the record, in one write with the documents that it builds on.
package stages

import (
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"k8s.io/utils/ptr"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/rollout/stage"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// checkDelay gathers the changes of many nodes into one look at the pools.
const checkDelay = time.Second

// Tracker is safe for concurrent use.
type Tracker struct {
	Survey func() stage.Survey
	Now    func() time.Time
	Events kube.Events
	// Requeue leads to a sync of the documents.
	Requeue kube.Requeue

	stored atomic.Pointer[stage.Record]
}

// Stored returns the record as it was last stored.
func (t *Tracker) Stored() stage.Record { return ptr.Deref(t.stored.Load(), stage.Record{}) }

// SetStored takes a record once it is known to be stored.
func (t *Tracker) SetStored(record stage.Record) {
	for name, former := range t.Stored().Pools {
		for id, edit := range former.Waiting {
			if _, waits := record.Pools[name].Waiting[id]; !waits && name != stage.NoPool {
				slog.Info("an edit no longer waits", "pool", name, "edition", edit.Edition, "canaries", edit.Canaries)
			}
		}
	}
	for name, pool := range record.Pools {
		for id, edit := range pool.Waiting {
			if lacksCanary(edit) && !lacksCanary(t.Stored().Pools[name].Waiting[id]) && name != stage.NoPool {
				t.Events.OnFile(objects.LastGoodFile, string(state.NoCanary), fmt.Sprintf("%s does not reach pool %s: %s", edit.Edition, name, edit.Wait.Message))
			}
		}
	}
	t.stored.Store(&record)
}

func lacksCanary(edit stage.Edit) bool { return edit.Wait.Reason == state.NoCanary && !edit.Idle }

// Promoted lets through the edits that have soaked. The nodes must already be planned for set and record, or they are no evidence.
func (t *Tracker) Promoted(record stage.Record, set *ruleset.Set) stage.Record {
	if !record.Waits() {
		return record
	}
	record = record.Promoted(set, t.Survey(), t.Now())
	if ends := record.NextSoakEnd(); !ends.IsZero() {
		t.Requeue(max(checkDelay, ends.Sub(t.Now())))
	}
	return record
}

// Recheck is called after whatever may have proved an edit, or disproved it.
func (t *Tracker) Recheck() {
	if t.Stored().Waits() {
		t.Requeue(checkDelay)
	}
}
