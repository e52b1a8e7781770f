package stage

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/rule"
)

const (
	// maxPast is how many editions a pool may go back to. With its present one, they are the last five.
	maxPast = 4
	// maxDeleted bounds the deleted documents that a pool remembers.
	maxDeleted = 200
	// maxUndoTime is how long after a rule has come its deletion can count as going back.
	maxUndoTime = 24 * time.Hour
	// renameTime is how far apart the two halves of a rename may come. A deleted document stays in force for a while.
	renameTime = 15 * time.Minute
)

// released returns the record without the edits that need no evidence, or no longer wait for any pool.
func (r Record) released(set *ruleset.Set, now time.Time) Record {
	next, waitsSomewhere, staged := r.clone(), map[ruleset.ID]bool{}, false
	for name, pool := range r.Pools {
		if name == NoPool {
			continue
		}
		pool = pool.released(promotedByHand(name, set), set, now)
		if next.Pools[name] = pool; pool.Deleted && !pool.Waits() {
			delete(next.Pools, name)
			continue
		}
		staged = staged || pool.Deleted || len(pool.After) > 0
		for id := range pool.Waiting {
			waitsSomewhere[id] = true
		}
	}
	if next.Pools[NoPool] = r.Pools[NoPool].passing(func(id ruleset.ID) bool { return !waitsSomewhere[id] }, set, now); !staged {
		delete(next.Pools, NoPool)
	}
	return next
}

// promotedByHand returns a pool's promote. A deleted pool has none, so any pool's counts for it.
func promotedByHand(name string, set *ruleset.Set) []string {
	if spec := set.Pool(name); spec != nil {
		return spec.Spec.Promote
	}
	var editions []string
	for _, spec := range set.Pools {
		editions = append(editions, spec.Spec.Promote...)
	}
	return editions
}

func (p Pool) released(byHand []string, set *ruleset.Set, now time.Time) Pool {
	if !p.Deleted && len(p.After) == 0 {
		p.Rescans = nil
		return p.passing(func(ruleset.ID) bool { return true }, set, now)
	}
	next := p.passingWithDeletions(func(id ruleset.ID) bool { return p.goesBack(id, set, now) }, func(id ruleset.ID) bool {
		return slices.Contains(byHand, p.Waiting[id].Edition) || p.isUnstaged(id, set)
	}, set, now)
	// Whoever promotes a Device by hand may do so because some node is never scanned with it.
	next.Rescans = slices.DeleteFunc(slices.Clone(next.Rescans), func(name string) bool {
		id := ruleset.ID{Kind: device.Kind, Name: name}
		return slices.Contains(byHand, ruleset.EditionName(id, nil, set.Document(id)))
	})
	return next
}

// passingWithDeletions lets the edits through that may pass or must. A rule's deletion that only may pass waits for its possible successor.
func (p Pool) passingWithDeletions(may, must func(ruleset.ID) bool, set *ruleset.Set, now time.Time) Pool {
	next := p.passing(func(id ruleset.ID) bool { return must(id) || may(id) }, set, now)
	waitsForSuccessor := func(id ruleset.ID) bool {
		return may(id) && !must(id) && next.successorAmong(id, p, set) != ruleset.ID{}
	}
	if !slices.ContainsFunc(p.Edits(), waitsForSuccessor) {
		return next
	}
	// What goes with such a deletion stays too.
	var held []ruleset.ID
	for _, train := range p.Trains(set) {
		if slices.ContainsFunc(train.Edits, waitsForSuccessor) {
			held = append(held, train.Edits...)
		}
	}
	return p.passing(func(id ruleset.ID) bool { return must(id) || (may(id) && !slices.Contains(held, id)) }, set, now)
}

// possibleSuccessor returns a waiting new rule that may be a deleted one under another name, or zero.
func (p Pool) possibleSuccessor(deleted ruleset.ID, set *ruleset.Set) ruleset.ID {
	return p.successorAmong(deleted, p, set)
}

// successorAmong looks at p's new rules, for a deletion that waits in another version of the pool.
// A rule that no node has had a use for since well before the deletion is none, or a spare one would hold up every deletion for ever.
func (p Pool) successorAmong(deleted ruleset.ID, withDeletion Pool, set *ruleset.Set) ruleset.ID {
	if deleted.Kind != rule.Kind || set.Document(deleted) != nil {
		return ruleset.ID{}
	}
	for _, id := range p.Edits() {
		edit := p.Waiting[id]
		isSpare := edit.Idle && edit.Wait.Reason == state.NoCanary && edit.Since.Add(renameTime).Before(withDeletion.Waiting[deleted].Since)
		if id.Kind == rule.Kind && edit.Earlier == nil && !edit.Unknown && !isSpare {
			return id
		}
	}
	return ruleset.ID{}
}

// passing returns the pool once the chosen edits have reached it. Those of one train stay if the pool's documents would then not fit together.
func (p Pool) passing(chosen func(ruleset.ID) bool, set *ruleset.Set, now time.Time) Pool {
	if !slices.ContainsFunc(p.Edits(), chosen) {
		return p
	}
	next := p.clone()
	for _, train := range p.Trains(set) {
		staying := slices.DeleteFunc(slices.Clone(train.Edits), chosen)
		if len(staying) == len(train.Edits) || (len(staying) > 0 && p.earlierSet(staying, set) == nil) {
			continue
		}
		for _, id := range train.Edits {
			if chosen(id) {
				next.Past[id] = p.historyAfter(id, set, now)
				delete(next.Waiting, id)
			}
		}
	}
	next.forgetOldestDeleted(set)
	return next
}

func (p Pool) goesBack(id ruleset.ID, set *ruleset.Set, now time.Time) bool {
	past := p.Past[id]
	if latest := set.Document(id); latest != nil {
		return slices.Contains(past.Editions, latest.Edition())
	}
	undoesRename := slices.ContainsFunc(slices.Collect(maps.Values(p.Past)), func(other History) bool {
		return other.GoneSince.Equal(past.PromotedAt) && now.Before(other.PromotedAt.Add(renameTime))
	})
	return past.Added && (undoesRename || now.Before(past.PromotedAt.Add(min(p.Soak, maxUndoTime))))
}

// historyAfter leaves out an edition that the pool leaves by going back, so that it must prove itself again.
func (p Pool) historyAfter(id ruleset.ID, set *ruleset.Set, now time.Time) History {
	edit, latest := p.Waiting[id], set.Document(id).Edition()
	next := History{PromotedAt: now.UTC().Truncate(time.Second)}
	next.Editions = slices.DeleteFunc(slices.Clone(p.Past[id].Editions), func(edition string) bool { return edition == latest })
	switch {
	case edit.Unknown:
	case p.goesBack(id, set, now):
		if edit.Earlier == nil {
			next.GoneSince = p.Past[id].PromotedAt
		}
	case edit.Earlier == nil:
		next.Added = true
	default:
		next.Editions = append(next.Editions[max(0, len(next.Editions)-maxPast+1):], edit.Earlier.Edition())
	}
	return next
}

func (p Pool) forgetOldestDeleted(set *ruleset.Set) {
	deleted := slices.DeleteFunc(slices.Collect(maps.Keys(p.Past)), func(id ruleset.ID) bool { return set.Document(id) != nil })
	slices.SortFunc(deleted, func(a, b ruleset.ID) int {
		return cmp.Or(p.Past[b].PromotedAt.Compare(p.Past[a].PromotedAt), a.Compare(b))
	})
	for _, id := range deleted[min(len(deleted), maxDeleted):] {
		delete(p.Past, id)
	}
}

// isUnstaged reports whether an edit is about no rule, or only about rules that expose one particular device, which no canary could have.
func (p Pool) isUnstaged(id ruleset.ID, set *ruleset.Set) bool {
	if id.Kind == rule.Kind && p.Waiting[id].Unknown && set.Document(id) == nil {
		return false
	}
	return !slices.ContainsFunc(p.subjects(id, set), func(name string) bool {
		return id.Kind == rule.WorkloadModeKind || !exposesOneDevice(ruleID(name), set.Document) ||
			!exposesOneDevice(ruleID(name), func(id ruleset.ID) *ruleset.Document { return p.runs(id, set) })
	})
}

// exposesOneDevice is true for a rule that is absent, or does nothing but expose the USB device with one serial or in one port.
func exposesOneDevice(id ruleset.ID, document func(ruleset.ID) *ruleset.Document) bool {
	d := document(id)
	if d == nil {
		return true
	}
	spec := d.Rule.Spec
	// In a group, it can take another rule's place.
	if spec.Expose == nil || spec.Workload != nil || d.Rule.HasHostAction() || spec.Group != "" {
		return false
	}
	exposed := document(ruleset.ID{Kind: device.Kind, Name: spec.Expose.Device})
	if exposed == nil {
		return false
	}
	// A device may have an entry for each of its ids.
	first := exposed.Device.Spec.Match[0].USB
	return !slices.ContainsFunc(exposed.Device.Spec.Match, func(entry device.Match) bool {
		same := func(a, b device.Values) bool { return len(a) == 1 && slices.Equal(a, b) }
		return entry.USB == nil || first == nil || (!same(entry.USB.Serial, first.Serial) && !same(entry.USB.Port, first.Port))
	})
}
