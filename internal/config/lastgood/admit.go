package lastgood

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/pkg/rule"
)

// rejection is why a file that is valid alone conflicts with the others.
type rejection struct {
	diags diag.List
	// certain says that no other candidate has a part in it, so that the file would also fail as the only one.
	certain bool
}

type rejections map[*version]rejection

// admit brings into force every changed file that it can. The state that it returns has the rejections of the rest.
func (s *State) admit() *State {
	for {
		candidates := slices.DeleteFunc(s.bad(), func(v *version) bool { return v.diags.HasErrors() })
		isNew := func(v *version) bool { return s.rejected[v].diags == nil }
		if len(candidates) == len(s.rejected) && !slices.ContainsFunc(candidates, isNew) {
			return s
		}
		next, rejected := s.admitAny(candidates)
		if next == nil {
			s.rejected = rejected
			return s
		}
		s = next
	}
}

// admitAny returns no state only if each candidate would also fail alone.
func (s *State) admitAny(candidates []*version) (*State, rejections) {
	next, rejected := s.admitTogether(candidates)
	if next != nil || len(candidates) < 2 {
		return next, rejected
	}
	// A file may have been rejected for a conflict with one that was later rejected too.
	doubtful := slices.DeleteFunc(slices.Clone(candidates), func(v *version) bool { return rejected[v].certain })
	if len(doubtful) < len(candidates) {
		next, _ = s.admitAny(doubtful)
		return next, rejected
	}
	for i := 0; next == nil && i < len(doubtful); i++ {
		next, _ = s.admitTogether(doubtful[i : i+1])
	}
	return next, rejected
}

// admitTogether tries all of the candidates, so that files that need each other come in at once,
// and drops those to blame until the rest are valid. It returns no state if none is left.
func (s *State) admitTogether(candidates []*version) (*State, rejections) {
	rejected := rejections{}
	for len(candidates) > 0 {
		t := s.try(candidates)
		blamed := t.blame()
		if len(blamed) == 0 {
			return t.state, rejected
		}
		t.blameSuccessors(blamed)
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(v *version) bool { return blamed[v].diags != nil })
		maps.Copy(rejected, blamed)
	}
	return nil, rejected
}

// trial is a state with some candidates in it.
type trial struct {
	base, state *State
	candidates  []*version
	inForce     map[ruleset.ID]*ruleset.Document
	// fileOf gives the file of each of the candidates' documents.
	fileOf map[*ruleset.Document]*version
	// changed are the documents that are new, or differ from the one in force. regrouped are those that leave a group.
	changed, unchanged, regrouped []*ruleset.Document
}

func (s *State) try(candidates []*version) *trial {
	t := &trial{base: s, state: s.with(candidates, nil), candidates: candidates}
	t.inForce, t.fileOf = map[ruleset.ID]*ruleset.Document{}, map[*ruleset.Document]*version{}
	for _, d := range s.Documents() {
		t.inForce[d.ID] = d
	}
	for _, v := range candidates {
		for _, d := range v.documents {
			t.fileOf[d] = v
			if t.isChanged(d) {
				t.changed = append(t.changed, d)
			}
			if old := t.inForce[d.ID]; old != nil && old.Group() != "" && old.Group() != d.Group() {
				t.regrouped = append(t.regrouped, d)
			}
		}
	}
	t.unchanged = slices.DeleteFunc(t.state.Documents(), t.isChanged)
	return t
}

func (t *trial) isChanged(d *ruleset.Document) bool { return !d.Equal(t.inForce[d.ID]) }

// blame returns candidates to drop. It returns none only if the trial is valid.
func (t *trial) blame() rejections {
	// Changed documents go last, so that when two documents have one name, the error is reported on the new one.
	_, faults := ruleset.Check(slices.Concat(t.unchanged, t.changed))
	if faults = slices.DeleteFunc(faults, func(f ruleset.Fault) bool { return f.Warning }); len(faults) > 0 {
		return t.blameFaults(faults)
	}
	if excess := ruleset.CheckAdded(t.unchanged, t.changed); len(excess) > 0 {
		return rejections{t.fileOf[excess[0].Documents[0]]: {diags: diag.List{excess[0].Diagnostic}}}
	}
	return t.blameSize()
}

func (t *trial) blameFaults(faults []ruleset.Fault) rejections {
	alone, shared := rejections{}, rejections{}
	for _, fault := range faults {
		involved := slices.Concat(fault.Documents, t.takersOf(fault))
		// There is at least one, since the base state is valid.
		suspects := slices.DeleteFunc(slices.Clone(fault.Documents), func(d *ruleset.Document) bool { return !t.isChanged(d) })
		if len(suspects) == 0 {
			suspects = involved[len(fault.Documents):]
		}
		v, reported := t.fileOf[suspects[0]], reportedAt(fault, suspects[0])
		inOtherCandidate := func(d *ruleset.Document) bool { return t.fileOf[d] != nil && t.fileOf[d] != v }
		switch {
		case !slices.ContainsFunc(suspects, inOtherCandidate):
			alone[v] = rejection{append(alone[v].diags, reported), alone[v].certain || !slices.ContainsFunc(involved, inOtherCandidate)}
		case !slices.ContainsFunc(suspects, func(d *ruleset.Document) bool { return shared[t.fileOf[d]].diags != nil }):
			shared[v] = rejection{diags: diag.List{reported}}
		}
	}
	// Dropping a file that is to blame by itself may end the faults that several share. Of those, one file is dropped.
	if len(alone) > 0 {
		return alone
	}
	return shared
}

// takersOf returns the edits that have taken away what a fault misses: a group, or a pool's generated rule.
func (t *trial) takersOf(fault ruleset.Fault) []*ruleset.Document {
	var takers []*ruleset.Document
	for _, d := range t.regrouped {
		user, old := fault.Documents[0], t.inForce[d.ID]
		if fault.Missing && (user.NamesGroupOf(old) || (old.Pool != nil && user.Names(old))) {
			takers = append(takers, d)
		}
	}
	return takers
}

// blameSuccessors adds the candidates that come after a document which only blamed files have.
// Otherwise a chain of files would lose one link in each trial.
func (t *trial) blameSuccessors(blamed rejections) {
	type need struct {
		file    *version
		absence diag.Diagnostic
	}
	providers, needs := map[ruleset.ID]int{}, map[ruleset.ID][]need{}
	for _, d := range slices.Concat(t.base.Documents(), t.changed) {
		providers[d.ID]++
		providers[ruleset.ID{Kind: rule.Kind, Name: d.Group()}]++
	}
	for _, d := range t.changed {
		for id, absence := range d.Predecessors() {
			needs[id] = append(needs[id], need{t.fileOf[d], absence})
		}
	}
	dropped := slices.DeleteFunc(slices.Clone(t.candidates), func(v *version) bool { return blamed[v].diags == nil })
	for i := 0; i < len(dropped); i++ {
		for _, d := range dropped[i].documents {
			if t.inForce[d.ID] != nil {
				continue
			}
			if providers[d.ID]--; providers[d.ID] > 0 {
				continue
			}
			for _, n := range needs[d.ID] {
				if blamed[n.file].diags == nil {
					blamed[n.file], dropped = rejection{diag.List{n.absence}, true}, append(dropped, n.file)
				}
			}
		}
	}
}

// reportedAt moves a fault to the file of the document that caused it, where its author will look.
func reportedAt(fault ruleset.Fault, culprit *ruleset.Document) diag.Diagnostic {
	if fault.Documents[0] == culprit {
		return fault.Diagnostic
	}
	return diag.Diagnostic{Position: culprit.Pos, Message: fmt.Sprintf("%s %q would break %s", culprit.Kind, culprit.Name, fault.Diagnostic)}
}

// blameSize returns as many of the candidates that grew most as make the state too large to store.
func (t *trial) blameSize() rejections {
	if t.state.fits() {
		return nil
	}
	growth := func(v *version) int {
		if old := t.base.good[v.Name]; old != nil {
			return len(v.Data) - len(old.Data)
		}
		return len(v.Data)
	}
	byGrowth := slices.SortedStableFunc(slices.Values(t.candidates), func(a, b *version) int { return cmp.Compare(growth(b), growth(a)) })
	last := sort.Search(len(byGrowth)-1, func(i int) bool { return t.base.with(byGrowth[i+1:], nil).fits() })
	blamed := rejections{}
	for _, v := range byGrowth[:last+1] {
		var diags diag.List
		diags.Errorf(diag.Position{File: v.Name, Line: 1, Column: 1},
			"with this file, the files in force would pass %d KiB compressed or %d MiB plain, the most that can be stored; shorten or remove some",
			MaxStored>>10, MaxPlain>>20)
		blamed[v] = rejection{diags: diags}
	}
	return blamed
}
