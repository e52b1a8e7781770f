package stage

import (
	"cmp"
	"slices"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/pkg/rule"
)

// Train is edits that go together, because their rules are tied, directly or through other rules. See ruleset.Document.Ties.
type Train struct {
	Edits []ruleset.ID
	// Rules are all that are so tied, edited or not. No other rule's verdict depends on the edits.
	Rules []string
}

// Trains returns the pool's waiting edits, in order.
func (p Pool) Trains(set *ruleset.Set) []Train {
	if len(p.Waiting) == 0 {
		return nil
	}
	tied, documents := ties{}, p.rulesOfBothEditions(set)
	for _, d := range documents {
		for _, tie := range d.Ties() {
			tied.join(ruleID(d.Rule.Name), tie)
		}
	}
	var names []string
	for _, d := range documents {
		names = append(names, d.Rule.Name)
	}
	for id := range p.Waiting {
		for _, name := range p.subjects(id, set) {
			tied.join(id, ruleID(name))
			names = append(names, name)
		}
	}

	var trains []Train
	index := map[ruleset.ID]int{}
	for _, id := range p.Edits() {
		i, known := index[tied.root(id)]
		if !known {
			i, trains = len(trains), append(trains, Train{})
			index[tied.root(id)] = i
		}
		trains[i].Edits = append(trains[i].Edits, id)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if i, waits := index[tied.root(ruleID(name))]; waits {
			trains[i].Rules = append(trains[i].Rules, name)
		}
	}
	return trains
}

// EditsByRule returns, for each rule of the pool's trains, the edit that best says what the rule waits for.
func (p Pool) EditsByRule(set *ruleset.Set) map[string]Edit {
	edits := map[string]Edit{}
	for _, train := range p.Trains(set) {
		first := max(0, slices.IndexFunc(train.Edits, func(id ruleset.ID) bool { return !p.Waiting[id].Idle }))
		for _, name := range train.Rules {
			own, edited := p.Waiting[ruleID(name)]
			if edits[name] = own; !edited || own.Idle {
				edits[name] = p.Waiting[train.Edits[first]]
			}
		}
	}
	return edits
}

func ruleID(name string) ruleset.ID { return ruleset.ID{Kind: rule.Kind, Name: name} }

// ties is a forest in which all that is tied has one root.
type ties map[ruleset.ID]ruleset.ID

func (t ties) root(id ruleset.ID) ruleset.ID {
	if parent, has := t[id]; has {
		t[id] = t.root(parent)
		return t[id]
	}
	return id
}

func (t ties) join(a, b ruleset.ID) {
	if a, b = t.root(a), t.root(b); a != b {
		t[a] = b
	}
}

// rulesOfBothEditions returns the documents with a rule that are in force, and those that the pool runs in their place.
func (p Pool) rulesOfBothEditions(set *ruleset.Set) []*ruleset.Document {
	var all []*ruleset.Document
	for _, r := range set.Rules {
		if r.Pool != "" {
			all = append(all, set.Document(ruleset.ID{Kind: rule.PoolKind, Name: r.Pool}))
		} else {
			all = append(all, set.Document(ruleID(r.Name)))
		}
	}
	for _, edit := range p.Waiting {
		if edit.Earlier != nil && edit.Earlier.Rule != nil {
			all = append(all, edit.Earlier)
		}
	}
	return all
}

// runs returns the edition of a document that the pool is planned with, or nil.
func (p Pool) runs(id ruleset.ID, set *ruleset.Set) *ruleset.Document {
	if edit, waits := p.Waiting[id]; waits && !edit.Unknown {
		return edit.Earlier
	}
	return set.Document(id)
}

// subjects names the rules that an edit is about: the rule itself, or those that name a WorkloadMode or a Device.
func (p Pool) subjects(id ruleset.ID, set *ruleset.Set) []string {
	if id.Kind == rule.Kind {
		return []string{id.Name}
	}
	return namesOf(p.users(id, set))
}

// users returns the rules, of either edition, that name a document.
func (p Pool) users(id ruleset.ID, set *ruleset.Set) []*ruleset.Document {
	// Only its name is left of a Device that has been deleted everywhere.
	latest := cmp.Or(set.Document(id), &ruleset.Document{ID: id})
	earlier := cmp.Or(p.Waiting[id].Earlier, latest)
	return slices.DeleteFunc(p.rulesOfBothEditions(set), func(d *ruleset.Document) bool { return !d.Names(latest) && !d.Names(earlier) })
}

func namesOf(rules []*ruleset.Document) []string {
	var names []string
	for _, d := range rules {
		names = append(names, d.Rule.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// affected returns some rules together with their rivals in a group, and whatever depends on any of these, in either edition.
func (p Pool) affected(rules []string, set *ruleset.Set) []string {
	documents := p.rulesOfBothEditions(set)
	found := slices.DeleteFunc(slices.Clone(documents), func(d *ruleset.Document) bool { return !slices.Contains(rules, d.Rule.Name) })
	for i := 0; i < len(found); i++ {
		for _, d := range documents {
			isRival := d.Group() != "" && d.Group() == found[i].Group()
			if (isRival || d.Names(found[i]) || d.NamesGroupOf(found[i]) || d.ID == found[i].ID) && !slices.Contains(found, d) {
				found = append(found, d)
			}
		}
	}
	names := append(namesOf(found), rules...)
	slices.Sort(names)
	return slices.Compact(names)
}
