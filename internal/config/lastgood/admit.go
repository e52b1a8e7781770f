package lastgood

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/ruleset"
)

// admit brings into force every changed file that it can. For each file that is valid alone
// but conflicts with the others, it returns the errors.
func (s *State) admit() (*State, map[string]diag.List) {
	for {
		candidates := slices.DeleteFunc(s.bad(), func(v *version) bool { return v.diags.HasErrors() })
		next, rejections := s.admitTogether(candidates)
		// A file may have been rejected for a conflict with one that was later rejected too, so try each file alone.
		for i := 0; next == nil && len(candidates) > 1 && i < len(candidates); i++ {
			next, _ = s.admitTogether(candidates[i : i+1])
		}
		if next == nil {
			return s, rejections
		}
		s = next
	}
}

// admitTogether tries all of the candidates, so that files that need each other come in at once,
// and drops those to blame until the rest are valid. It returns no state if none is left.
func (s *State) admitTogether(candidates []*version) (*State, map[string]diag.List) {
	rejections := map[string]diag.List{}
	for len(candidates) > 0 {
		t := s.try(candidates)
		blamed := t.blame()
		if len(blamed) == 0 {
			return t.state, rejections
		}
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(v *version) bool { return blamed[v] != nil })
		for v, diags := range blamed {
			rejections[v.Name] = diags
		}
	}
	return nil, rejections
}

// trial is a state with some candidates in it.
type trial struct {
	base, state *State
	candidates  []*version
	// changed gives the file of each document that is new, or differs from the one in force.
	changed map[*ruleset.Document]*version
	errors  []ruleset.Fault
}

func (s *State) try(candidates []*version) *trial {
	t := &trial{base: s, state: s.with(candidates, nil), candidates: candidates, changed: map[*ruleset.Document]*version{}}
	inForce := map[ruleset.ID]*ruleset.Document{}
	for _, d := range s.Documents() {
		inForce[d.ID] = d
	}
	var changed []*ruleset.Document
	for _, v := range candidates {
		for _, d := range v.documents {
			if !d.Equal(inForce[d.ID]) {
				t.changed[d] = v
				changed = append(changed, d)
			}
		}
	}
	// Changed documents go last, so that when two documents have one name, the error is reported on the new one.
	unchanged := slices.DeleteFunc(t.state.Documents(), func(d *ruleset.Document) bool { return t.changed[d] != nil })
	_, faults := ruleset.Check(append(unchanged, changed...))
	faults = append(faults, ruleset.CheckAdded(unchanged, changed)...)
	t.errors = slices.DeleteFunc(faults, func(f ruleset.Fault) bool { return f.Warning })
	return t
}

// blame returns candidates to drop, with their errors. It returns none only if the trial is valid.
func (t *trial) blame() map[*version]diag.List {
	if len(t.errors) == 0 {
		return t.blameSize()
	}
	blamed := map[*version]diag.List{}
	for _, fault := range t.errors {
		if suspects := t.suspects(fault); len(suspects) > 0 && t.inOneFile(suspects) {
			v := t.changed[suspects[0]]
			blamed[v] = append(blamed[v], reportedAt(fault, suspects[0]))
		}
	}
	if len(blamed) == 0 {
		// Several files share the blame, so drop one and look again.
		culprit := t.suspects(t.errors[0])[0]
		blamed[t.changed[culprit]] = diag.List{reportedAt(t.errors[0], culprit)}
	}
	return blamed
}

// suspects returns the changed documents that may have caused a fault. There is at least one, since the base state is valid.
func (t *trial) suspects(fault ruleset.Fault) []*ruleset.Document {
	suspects := slices.DeleteFunc(slices.Clone(fault.Documents), func(d *ruleset.Document) bool { return t.changed[d] == nil })
	if len(suspects) > 0 {
		return suspects
	}
	// An unchanged rule names something that an edit took away: a group, or a pool's generated rule.
	for _, old := range t.base.Documents() {
		if !fault.Documents[0].NamesGroupOf(old) && (old.Pool == nil || !fault.Documents[0].Names(old)) {
			continue
		}
		for _, v := range t.candidates {
			for _, d := range v.documents {
				if d.ID == old.ID && d.Group() != old.Group() {
					suspects = append(suspects, d)
				}
			}
		}
	}
	return suspects
}

func (t *trial) inOneFile(documents []*ruleset.Document) bool {
	return !slices.ContainsFunc(documents, func(d *ruleset.Document) bool { return t.changed[d] != t.changed[documents[0]] })
}

// reportedAt moves a fault to the file of the document that caused it, where its author will look.
func reportedAt(fault ruleset.Fault, culprit *ruleset.Document) diag.Diagnostic {
	if fault.Documents[0] == culprit {
		return fault.Diagnostic
	}
	return diag.Diagnostic{Position: culprit.Pos, Message: fmt.Sprintf("%s %q would break %s", culprit.Kind, culprit.Name, fault.Diagnostic)}
}

// blameSize returns the candidate that grew most, if the state is too large to store.
func (t *trial) blameSize() map[*version]diag.List {
	if t.state.fits() {
		return nil
	}
	growth := func(v *version) int {
		if old := t.base.good[v.Name]; old != nil {
			return len(v.Data) - len(old.Data)
		}
		return len(v.Data)
	}
	largest := slices.MaxFunc(t.candidates, func(a, b *version) int { return cmp.Compare(growth(a), growth(b)) })
	var diags diag.List
	diags.Errorf(diag.Position{File: largest.Name, Line: 1, Column: 1},
		"with this file, the files in force would pass %d KiB compressed or %d MiB plain, the most that can be stored; shorten or remove some",
		MaxStored>>10, MaxPlain>>20)
	return map[*version]diag.List{largest: diags}
}
