package stage

import (
	"maps"
	"slices"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/pkg/rule"
)

// WithEdits returns the progress once the documents in force have gone from before to after.
// Each pool with after goes on running what it ran, unless an edit takes it back to what it ran before that.
func (p Progress) WithEdits(before, after []*ruleset.Document) Progress {
	next, stagedBefore, stagedAfter := Progress{}, stagedAmong(before), stagedAmong(after)
	existed, startOfNew := map[ruleset.ID]bool{}, p.startOfNewPool()
	for _, d := range before {
		existed[d.ID] = true
	}
	for _, d := range after {
		if d.Pool == nil || len(d.Pool.Spec.After) == 0 {
			continue
		}
		start := p[d.Name]
		if !existed[d.ID] {
			start = startOfNew
		}
		next[d.Name] = start.withEdits(stagedBefore, stagedAfter).withReverts(stagedAfter, after)
	}
	return next
}

// startOfNewPool is the pool that lags most, since a new pool may be a part of that one, or that one under another name.
// Otherwise it would get an edit that has failed on the canaries.
func (p Progress) startOfNewPool() Pool {
	var start Pool
	for _, name := range slices.Sorted(maps.Keys(p)) {
		if len(p[name].Earlier) > len(start.Earlier) {
			start = Pool{Earlier: p[name].Earlier, Revertible: p[name].Revertible}
		}
	}
	return start
}

func (p Pool) withEdits(before, after documents) Pool {
	runs := documents{}
	for id := range after {
		runs[id] = nil
	}
	maps.Copy(runs, before)
	maps.Copy(runs, p.Earlier)

	next := Pool{Earlier: documents{}, Revertible: p.Revertible}
	editedAgain := false
	for id, running := range runs {
		if !sameEdition(running, after[id]) {
			next.Earlier[id] = running
		}
		editedAgain = editedAgain || !sameEdition(before[id], after[id])
	}
	// What the canaries have shown so far counts only while they run the same documents.
	if next.Waits() && !editedAgain {
		next.ReadySince, next.Blocker, next.Tried = p.ReadySince, p.Blocker, p.Tried
	}
	return next
}

// withReverts lets through the edits that lead back to a revertible edition, if the pool's documents are still valid together then.
func (p Pool) withReverts(latest documents, inForce []*ruleset.Document) Pool {
	isRevert := func(id ruleset.ID) bool { return slices.Contains(p.Revertible[id], latest[id].Edition()) }
	onlyReverts := !slices.ContainsFunc(p.Edits(), func(id ruleset.ID) bool { return !isRevert(id) })

	next := Pool{Earlier: maps.Clone(p.Earlier), Revertible: maps.Clone(p.Revertible)}
	for _, id := range p.Edits() {
		// A deleted rule may have been renamed, and must then stay until its successor comes.
		if isRevert(id) && (latest[id] != nil || onlyReverts) {
			delete(next.Earlier, id)
			// The edition that is left behind must prove itself again.
			next.Revertible[id] = p.Revertible[id][:slices.Index(p.Revertible[id], latest[id].Edition())]
		}
	}
	if len(next.Earlier) == len(p.Earlier) {
		return p
	}
	if valid, _ := ruleset.Check(next.Earlier.overlaid(inForce)); valid == nil {
		return p
	}
	return next
}

// affectedRules names the rules that must be well for the waiting edits to count as proved: the edited ones,
// those of an edited mode, their rivals in a group, and whatever depends on any of these.
func (p Pool) affectedRules(set *ruleset.Set) []string {
	affected, groups, modes := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for id, earlier := range p.Earlier {
		if id.Kind != rule.Kind {
			modes[id.Name] = true
			continue
		}
		affected[id.Name] = true
		if earlier != nil {
			groups[earlier.Group()] = true
		}
		if latest := set.Rule(id.Name); latest != nil {
			groups[latest.Spec.Group] = true
		}
	}
	delete(groups, "")
	isAffected := func(name string) bool { return affected[name] }
	// The set lists each rule after those that it depends on.
	for _, r := range set.Rules {
		inEditedMode := slices.ContainsFunc(slices.Collect(maps.Keys(r.Spec.Mode)), func(mode string) bool { return modes[mode] })
		dependent := slices.ContainsFunc(r.After, isAffected) || slices.ContainsFunc(slices.Concat(r.Requires...), isAffected)
		if inEditedMode || dependent || groups[r.Spec.Group] {
			affected[r.Name] = true
		}
	}
	return slices.Sorted(maps.Keys(affected))
}
