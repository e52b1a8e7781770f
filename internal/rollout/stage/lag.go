package stage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/pkg/device"
)

// Lag is what a pool runs while edits wait.
type Lag struct {
	// Set has the earlier editions in place of those in force.
	Set    *ruleset.Set
	Trains []Train
	// Doubts says, by rule, why Set may not give what a node runs, so that the node keeps what it has.
	Doubts map[string]string
	// Revisions has an entry for each rule of which Set does not have the pool's edition.
	Revisions map[string][]KernelRevision
	// Rescans are the rules that a node keeps until it has been scanned with the Devices in force.
	Rescans []string
	// After are the pools of its canaries.
	After []string
}

// Lags returns an entry for each pool that waits.
func (r Record) Lags(set *ruleset.Set) map[string]Lag {
	// Most pools of a chain run the same editions, and checking those takes as long as there are pools.
	lags, checked := map[string]Lag{}, map[string]Lag{}
	for name, pool := range r.Pools {
		var elsewhere []string
		if name == NoPool {
			elsewhere = r.rulesThatOnlyPoolsWaitFor(set)
		}
		if !pool.Waits() && len(elsewhere) == 0 {
			continue
		}
		var editions strings.Builder
		for _, id := range pool.Edits() {
			fmt.Fprintln(&editions, id, pool.Waiting[id].Earlier.Edition(), pool.Waiting[id].Unknown)
		}
		if _, known := checked[editions.String()]; !known {
			checked[editions.String()] = pool.earlierRules(set)
		}
		lags[name] = pool.withDoubts(checked[editions.String()], name == NoPool, set)
		for _, rule := range elsewhere {
			lags[name].Doubts[rule] = cmp.Or(lags[name].Doubts[rule], inNoPool)
		}
	}
	return lags
}

const inNoPool = "it is in no single pool"

// rulesThatOnlyPoolsWaitFor are those whose edit undoes another that has reached only some pools.
// For NoPool nothing has changed, but a node there may have come from one of those.
func (r Record) rulesThatOnlyPoolsWaitFor(set *ruleset.Set) (rules []string) {
	for _, pool := range r.Pools {
		for id := range pool.Waiting {
			if _, waits := r.Pools[NoPool].Waiting[id]; !waits {
				rules = append(rules, pool.affected(pool.subjects(id, set), set)...)
			}
		}
	}
	return rules
}

// earlierRules leaves out the trains whose earlier editions no longer fit the rest, as after the edit of a Pool that they name.
func (p Pool) earlierRules(set *ruleset.Set) Lag {
	lag := Lag{Set: p.earlierSet(p.Edits(), set), Trains: p.Trains(set)}
	if lag.Set != nil {
		return lag
	}
	var fitting []ruleset.ID
	for _, train := range lag.Trains {
		if with := slices.Concat(fitting, train.Edits); p.earlierSet(with, set) != nil {
			fitting = with
		}
	}
	lag.Set = p.earlierSet(fitting, set)
	return lag
}

// earlierSet returns the documents in force without these edits, or nil if they are not valid together.
func (p Pool) earlierSet(edits []ruleset.ID, set *ruleset.Set) *ruleset.Set {
	documents := slices.DeleteFunc(slices.Clone(set.Documents), func(d *ruleset.Document) bool { return slices.Contains(edits, d.ID) })
	for _, id := range edits {
		if earlier := p.runs(id, set); earlier != nil {
			documents = append(documents, earlier.WithPacingOf(set))
		}
	}
	earlier, _ := ruleset.Check(documents)
	return earlier
}

func (p Pool) withDoubts(lag Lag, outside bool, set *ruleset.Set) Lag {
	lag.After, lag.Doubts, lag.Revisions = p.After, map[string]string{}, map[string][]KernelRevision{}
	doubt := func(rules []string, why string) {
		for _, name := range p.affected(rules, set) {
			lag.Doubts[name] = cmp.Or(lag.Doubts[name], why)
		}
	}
	for _, id := range p.Edits() {
		switch edit := p.Waiting[id]; {
		case edit.Unknown || lag.Set.Document(id).Edition() != edit.Earlier.Edition():
			doubt(p.subjects(id, set), "what its pool ran before is lost, or no longer valid")
			for _, name := range p.subjects(id, set) {
				lag.Revisions[name] = p.Waiting[ruleID(name)].Revisions
			}
		case outside:
			doubt(p.subjects(id, set), inNoPool)
		case edit.Inherited:
			doubt(p.subjects(id, set), "its pool is newer than the edit")
		case id.Kind == device.Kind:
			doubt(p.usersIn(lag.Set, id, set), "its labels already follow the edited Device "+id.Name)
		}
	}
	for _, name := range p.Rescans {
		lag.Rescans = append(lag.Rescans, p.affected(p.subjects(ruleset.ID{Kind: device.Kind, Name: name}, set), set)...)
	}
	return lag
}

// usersIn names the rules that name a document in the editions that the pool runs.
func (p Pool) usersIn(earlier *ruleset.Set, id ruleset.ID, set *ruleset.Set) []string {
	return namesOf(slices.DeleteFunc(p.users(id, set), func(d *ruleset.Document) bool { return d.Edition() != earlier.Document(d.ID).Edition() }))
}

// Covers reports whether a waiting edit may change a rule.
func (l Lag) Covers(rule string) bool {
	return slices.ContainsFunc(l.Trains, func(train Train) bool { return slices.Contains(train.Rules, rule) })
}
