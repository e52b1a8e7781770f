// Package stage carries edits from pool to pool. A pool with after keeps running the earlier editions of the Rules and
// WorkloadModes that have been edited, until the edits have proved themselves in the pools before it. They are then promoted together.
//
// Whole documents are held back, and not revisions. So a node that joins such a pool, or boots another kernel there,
// resolves the same documents as its neighbours.
package stage

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hwrules/hwrules/internal/config/ruleset"
)

// Progress has an entry for each pool with after, by its name. It is never modified.
type Progress map[string]Pool

// Pool says how far one pool lags behind the documents in force.
type Pool struct {
	// Earlier holds what the pool runs in place of each edited document. That is nil for a document which is new.
	Earlier documents
	// Revertible lists the editions of each document that the pool may go back to at once, oldest first.
	Revertible map[ruleset.ID][]string
	// ReadySince is when the waiting edits became ready in the pools before this one. It is zero while they are not,
	// and Blocker then says why.
	ReadySince time.Time
	Blocker    string
	// Tried names the rules that some node of those pools has had to run since the last edit.
	Tried []string
}

type documents map[ruleset.ID]*ruleset.Document

func stagedAmong(all []*ruleset.Document) documents {
	staged := documents{}
	for _, d := range all {
		if d.Staged() {
			staged[d.ID] = d
		}
	}
	return staged
}

func (d documents) ids() []ruleset.ID { return slices.SortedFunc(maps.Keys(d), ruleset.ID.Compare) }

// overlaid returns the documents in force, with these in place of their namesakes.
func (d documents) overlaid(inForce []*ruleset.Document) []*ruleset.Document {
	all := slices.DeleteFunc(slices.Clone(inForce), func(other *ruleset.Document) bool {
		_, replaced := d[other.ID]
		return replaced
	})
	return append(all, d.existing()...)
}

func (d documents) existing() []*ruleset.Document {
	var all []*ruleset.Document
	for _, id := range d.ids() {
		if d[id] != nil {
			all = append(all, d[id])
		}
	}
	return all
}

func sameEdition(a, b *ruleset.Document) bool {
	return (a != nil && a.Equal(b)) || a.Edition() == b.Edition()
}

// Waits reports whether any edit has yet to be promoted to the pool.
func (p Pool) Waits() bool { return len(p.Earlier) > 0 }

// Edits names the documents whose edits wait.
func (p Pool) Edits() []ruleset.ID { return p.Earlier.ids() }

// Waits reports whether an edit has yet to reach any pool.
func (p Progress) Waits() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(p)), Pool.Waits)
}

// Documents returns the earlier editions that some pool still runs.
func (p Progress) Documents() []*ruleset.Document {
	var all []*ruleset.Document
	for _, name := range slices.Sorted(maps.Keys(p)) {
		all = append(all, p[name].Earlier.existing()...)
	}
	return all
}

// HoldsBackTheSame reports whether each pool runs the same earlier editions in both.
func (p Progress) HoldsBackTheSame(other Progress) bool {
	return maps.EqualFunc(p, other, func(a, b Pool) bool { return maps.EqualFunc(a.Earlier, b.Earlier, sameEdition) })
}

// Lag is what a pool runs while edits wait.
type Lag struct {
	// Set is nil if the earlier editions do not fit the Devices and Pools in force. Problem then says why.
	Set     *ruleset.Set
	Problem string
	// Rules are those that the waiting edits may change.
	Rules []string
}

// Lags returns an entry for each pool that waits. set is built from inForce.
func (p Progress) Lags(inForce []*ruleset.Document, set *ruleset.Set) map[string]Lag {
	// Most pools of a chain run the same editions, and checking those takes as long as there are pools.
	lags, byEditions := map[string]Lag{}, map[string]Lag{}
	for name, pool := range p {
		if !pool.Waits() {
			continue
		}
		var editions strings.Builder
		for _, id := range pool.Edits() {
			fmt.Fprintln(&editions, id, pool.Earlier[id].Edition())
		}
		if _, known := byEditions[editions.String()]; !known {
			byEditions[editions.String()] = pool.lag(inForce, set)
		}
		lags[name] = byEditions[editions.String()]
	}
	return lags
}

func (p Pool) lag(inForce []*ruleset.Document, set *ruleset.Set) Lag {
	paced := documents{}
	for id, d := range p.Earlier {
		paced[id] = d.WithPacingOf(set)
	}
	earlier, faults := ruleset.Check(paced.overlaid(inForce))
	lag := Lag{Set: earlier, Rules: p.affectedRules(set)}
	if i := slices.IndexFunc(faults, func(f ruleset.Fault) bool { return !f.Warning }); i >= 0 {
		lag.Problem = faults[i].String()
	}
	return lag
}
