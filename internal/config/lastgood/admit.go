package lastgood

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/ruleset"
)

// admit brings into force every changed file that it can, and says why not for the others that are valid alone.
func (s *State) admit() (*State, map[string]diag.List) {
	for {
		candidates := slices.DeleteFunc(s.bad(), func(v *version) bool { return v.diags.HasErrors() })
		next, rejections := s.admitTogether(candidates)
		// A file may have been blamed for a clash with one that was rejected in its turn.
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
				t.changed[d], changed = v, append(changed, d)
			}
		}
	}
	// Changes go last, so that of two documents with one name it is the newcomer that is at fault.
	unchanged := slices.DeleteFunc(t.state.Documents(), func(d *ruleset.Document) bool { return t.changed[d] != nil })
	_, faults := ruleset.Check(append(unchanged, changed...))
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
			blamed[v] = append(blamed[v], placed(fault, suspects[0]))
		}
	}
	if len(blamed) == 0 {
		// Several files share the blame, so drop one and look again.
		culprit := t.suspects(t.errors[0])[0]
		blamed[t.changed[culprit]] = diag.List{placed(t.errors[0], culprit)}
	}
	return blamed
}

// suspects returns the changed documents that bring a fault in. There is one at least, since the base state is valid.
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

// placed reports a fault in the culprit's file, where its author will look.
func placed(fault ruleset.Fault, culprit *ruleset.Document) diag.Diagnostic {
	if fault.Documents[0] == culprit {
		return fault.Diagnostic
	}
	return diag.Diagnostic{Position: culprit.Pos, Message: fmt.Sprintf("%s %q would break %s", culprit.Kind, culprit.Name, fault.Diagnostic)}
}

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
