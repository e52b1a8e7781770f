package stage

import (
	"maps"
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/pkg/device"
)

// WithEdits returns the record once the documents in force have gone from before to after.
// Each pool with after goes on running what it ran, but for the edits that need no evidence.
func (r Record) WithEdits(before, after *ruleset.Set, now time.Time) Record {
	edited := editsBetween(before, after, now)
	startOfNew := r.startOfNewPool()
	next := Record{Stamp: r.Stamp, Pools: map[string]Pool{}}
	for _, spec := range after.Pools {
		pool, known := r.Pools[spec.Name]
		if !known && len(spec.Spec.After) == 0 {
			continue
		}
		if !known && before.Pool(spec.Name) == nil {
			pool = startOfNew
		}
		pool.Gate, pool.Deleted = GateOf(spec), false
		next.Pools[spec.Name] = pool.with(edited, after)
	}
	for name, pool := range r.Pools {
		if name != NoPool && after.Pool(name) == nil && !pool.isReplacedIn(after) {
			next.Pools[name] = pool.afterDeletion(edited, after)
		}
	}
	outside, known := r.Pools[NoPool]
	if !known {
		outside = startOfNew
	}
	next.Pools[NoPool] = outside.with(edited, after)
	return next.released(after, now).withoutUnfit(after)
}

// withoutUnfit counts the earlier editions as lost that a pool can no longer run.
func (r Record) withoutUnfit(set *ruleset.Set) Record {
	next := r.clone()
	for name, lag := range r.Lags(set) {
		pool := r.Pools[name].clone()
		for id, edit := range pool.Waiting {
			if lag.Set.Document(id).Edition() != pool.runs(id, set).Edition() {
				pool.Waiting[id] = Edit{Edition: edit.Edition, Since: edit.Since, Unknown: true}
			}
		}
		next.Pools[name] = pool
	}
	return next
}

func editsBetween(before, after *ruleset.Set, now time.Time) map[ruleset.ID]Edit {
	edits := map[ruleset.ID]Edit{}
	for _, d := range slices.Concat(before.Documents, after.Documents) {
		if former, edited := before.Document(d.ID), after.Document(d.ID); d.Staged() && former.Edition() != edited.Edition() {
			edits[d.ID] = Edit{Edition: ruleset.EditionName(d.ID, former, edited), Since: now.UTC().Truncate(time.Second), Earlier: former}
		}
	}
	return edits
}

// startOfNewPool waits for whatever any pool waits for, since a new pool may be a part of another, or that one under another name.
func (r Record) startOfNewPool() Pool {
	start := Pool{Past: r.Pools[NoPool].Past, Rescans: r.Pools[NoPool].Rescans}.clone()
	// NoPool comes last, since its editions have passed all pools.
	for _, name := range slices.Backward(r.poolNames()) {
		for id, edit := range r.Pools[name].Waiting {
			start.Waiting[id] = Edit{Edition: edit.Edition, Since: edit.Since, Earlier: edit.Earlier, Unknown: edit.Unknown, Inherited: true}
		}
	}
	return start
}

// with adds edits. What the canaries have shown of a document's last edit says nothing of its next.
func (p Pool) with(edits map[ruleset.ID]Edit, set *ruleset.Set) Pool {
	p = p.clone()
	for id, edit := range edits {
		if last, waits := p.Waiting[id]; waits {
			edit.Earlier, edit.Unknown, edit.Inherited, edit.Revisions = last.Earlier, last.Unknown, last.Inherited, last.Revisions
		}
		p.Waiting[id] = edit
		if !edit.Unknown && edit.Earlier.Edition() == set.Document(id).Edition() {
			delete(p.Waiting, id)
		}
		if id.Kind == device.Kind {
			p.Rescans = append(p.Rescans, id.Name)
		}
	}
	slices.Sort(p.Rescans)
	p.Rescans = slices.Compact(p.Rescans)
	return p
}

// isReplacedIn reports whether another pool guards a deleted one's edits: the same under another name, or any that follows a lost one.
func (p Pool) isReplacedIn(set *ruleset.Set) bool {
	return slices.ContainsFunc(set.Pools, func(other *ruleset.Pool) bool {
		return len(other.Spec.After) > 0 && (len(p.After) == 0 || other.Selector.String() == p.Selector)
	})
}

// afterDeletion holds back what waited when the Pool was deleted, and of later edits only those that are tied to that.
func (p Pool) afterDeletion(edits map[ruleset.ID]Edit, set *ruleset.Set) Pool {
	next := p.with(edits, set)
	next.Deleted, next.Rescans = true, nil
	waited := func(id ruleset.ID) bool {
		_, itself := p.Waiting[id]
		_, itsSuccessor := p.Waiting[next.possibleSuccessor(id, set)]
		return itself || itsSuccessor
	}
	for _, train := range next.Trains(set) {
		if !slices.ContainsFunc(train.Edits, waited) {
			maps.DeleteFunc(next.Waiting, func(id ruleset.ID, _ Edit) bool { return slices.Contains(train.Edits, id) })
		}
	}
	return next
}
