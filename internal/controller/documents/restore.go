package documents

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/rollout/stage"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// restore reads what an earlier leader has stored, unless the nodes show that it is not what they run by.
func (r *Reconciler) restore() error {
	lastGood := r.ConfigMaps.Watched.Named(objects.LastGood)
	if r.Loaded() || lastGood == nil {
		return nil
	}
	stored, err := objects.ReadInForce(lastGood)
	if err != nil {
		return fmt.Errorf("doing nothing, because ConfigMap %s cannot be read; delete it to start again from the files: %w", objects.LastGood, err)
	}
	if _, stamps := r.Nodes.Running(); slices.ContainsFunc(stamps, func(stamp state.Stamp) bool { return !stored.Stages.Stamp.Knows(stamp) }) {
		stored.StagesErr = cmp.Or(stored.StagesErr, errors.New("it is older than the nodes' states, or from another cluster"))
	}
	if stored.StagesErr != nil {
		slog.Warn("ConfigMap "+objects.LastGood+" counts as lost", "why", stored.StagesErr)
		r.stored, r.storedSet = nil, nil
		r.Stages.SetStored(stage.Record{})
		return nil
	}
	r.stored, r.storedSet, r.Problems.lines = stored.State, stored.Set, strings.Split(lastGood.Data[objects.ProblemsKey], "\n")
	r.Stages.SetStored(stored.Stages)
	return nil
}

// isLost reports whether rules run, and what they were made from is unknown.
func (r *Reconciler) isLost() bool { return r.stored == nil && len(r.DaemonSets()) > 0 }

// awaitRestore is for a start with DaemonSets but without the last good copies, as after a restore in which ConfigMaps come back
// one by one. Any Rule, Pool or Device may still be missing, so all get the grace of deleted ones.
func (r *Reconciler) awaitRestore(diagnostics diag.List) (wait bool, _ error) {
	if diagnostics.HasErrors() {
		return true, fmt.Errorf("doing nothing until the files are mended, because ConfigMap %s is lost and rules that run may be in them", objects.LastGood)
	}
	if r.missingSince.IsZero() {
		r.missingSince = r.Now()
		slog.Warn("doing nothing for now, because rules run whose last good copies are lost", "for", r.DeleteGrace.String())
	}
	left := r.missingSince.Add(r.DeleteGrace).Sub(r.Now())
	if left > 0 {
		r.Requeue(left)
	}
	return left > 0, nil
}
