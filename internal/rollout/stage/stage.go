// Package stage carries edits from pool to pool. A pool with after keeps running the earlier edition of each edited Rule,
// WorkloadMode and Device, until the edit has proved itself on the canaries: the nodes of the pools before it.
//
// Five invariants decide what a node gets. Where two disagree, the earlier wins.
//
//  1. What runs outranks what is stored (choose.go, lost.go).
//  2. Going back is quick (release.go).
//  3. Doubt means hold (choose.go, lag.go).
//  4. An edit is promoted only on evidence (canaries.go, promote.go).
//  5. Deletions and Devices are staged too (edit.go).
//
// Record.WithEdits follows the files, Record.Promoted follows the nodes, and Lag.Choose gives one node its versions.
package stage

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// Record says which edits have yet to reach which pools. It is never modified.
type Record struct {
	// Stamp covers the documents in force too, so even a cluster without stages has one.
	Stamp state.Stamp
	// Pools has each pool that has after or has had it, each deleted one that an edit still waits for, and NoPool.
	Pools map[string]Pool
}

// NoPool stands for the nodes that are in no pool, or in several. They get an edit once it has passed all pools.
const NoPool = ""

// Pool says how far one pool lags behind the documents in force.
type Pool struct {
	Gate
	// Deleted means that the Pool is gone. Its edits still have to pass its Gate before they reach NoPool, where its nodes now are.
	Deleted bool
	Waiting map[ruleset.ID]Edit
	Past    map[ruleset.ID]History
	// Rescans names the Devices that have been edited since every node of the pool was last scanned with those in force.
	Rescans []string
}

// Gate is what a Pool asks of an edit. The record has a copy, which outlasts the Pool.
type Gate struct {
	After       []string      `json:"after,omitempty"`
	Soak        time.Duration `json:"soak,omitempty"`
	MinCanaries int           `json:"minCanaries,omitempty"`
	// Selector shows that a new Pool is a deleted one under another name.
	Selector string `json:"selector,omitempty"`
}

// GateOf names each pool of after once, so that no canary counts twice.
func GateOf(spec *ruleset.Pool) Gate {
	return Gate{slices.Compact(slices.Sorted(slices.Values(spec.Spec.After))), spec.Soak, spec.MinCanaries, spec.Selector.String()}
}

// Edit is the change of one document that has yet to reach a pool.
type Edit struct {
	// Edition names what the document in force is, for people and for a Pool's promote.
	Edition string    `json:"edition"`
	Since   time.Time `json:"since,omitzero"`
	// Earlier is what the pool runs meanwhile. It is nil if the document is new, or if that is Unknown.
	Earlier *ruleset.Document `json:"-"`
	Unknown bool              `json:"unknown,omitempty"`
	// Inherited means that the pool is newer than the edit, so its nodes may have got further than Earlier in their former pool.
	Inherited bool `json:"inherited,omitempty"`
	// Revisions stand in for an Unknown rule. They are those that the pool's nodes run, the most common first.
	Revisions []KernelRevision `json:"revisions,omitempty"`
	// Absent means that no node of the pool has had the Unknown rule as it is now. One that brings it along later proves nothing.
	Absent bool `json:"absent,omitempty"`
	Evidence
}

// KernelRevision is a revision that runs on nodes with one kernel and architecture.
type KernelRevision struct {
	Kernel   string `json:"kernel"`
	Revision string `json:"revision"`
}

// Evidence is what the canaries have shown of an edit.
type Evidence struct {
	// Wait says what is missing. It is empty until the nodes have been looked at.
	Wait state.Status `json:"wait,omitzero"`
	// Canaries is how many count. Trials has those that have done so for longest.
	Canaries int     `json:"canaries,omitempty"`
	Trials   []Trial `json:"trials,omitempty"`
	// SoakEnds is set if only time is missing.
	SoakEnds time.Time `json:"soakEnds,omitzero"`
	// Idle means that the edit would change none of the pool's present nodes.
	Idle bool `json:"idle,omitempty"`
}

// Trial is one canary's soak. It is timed by the controller's clock alone.
type Trial struct {
	Node  string    `json:"node"`
	Since time.Time `json:"since"`
	// Mark changes when a pod restarts, even if no controller sees that happen.
	Mark string `json:"mark,omitempty"`
}

// History is what a pool may go back to of one document.
type History struct {
	// Editions were promoted before the present one, oldest first.
	Editions   []string  `json:"editions,omitempty"`
	PromotedAt time.Time `json:"promotedAt,omitzero"`
	// Added says that the last promotion brought the document to the pool.
	Added bool `json:"added,omitempty"`
	// GoneSince is set if it brought a deleted one back. A rule that was added at that moment had taken its place.
	GoneSince time.Time `json:"goneSince,omitzero"`
}

// Status says what the edit waits for.
func (e Edit) Status() state.Status {
	return cmp.Or(e.Wait, state.NewStatus(state.EarlierPool, "the edit must first be ready on the canaries"))
}

// Edits names the documents whose edits wait, in order.
func (p Pool) Edits() []ruleset.ID {
	return slices.SortedFunc(maps.Keys(p.Waiting), ruleset.ID.Compare)
}

// Waits reports whether any edit has yet to reach the pool or, for a Device, its nodes' labels.
func (p Pool) Waits() bool { return len(p.Waiting)+len(p.Rescans) > 0 }

// Waits reports whether any pool does.
func (r Record) Waits() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(r.Pools)), Pool.Waits)
}

func (r Record) poolNames() []string { return slices.Sorted(maps.Keys(r.Pools)) }

// Documents returns the earlier editions that some pool still runs.
func (r Record) Documents() []*ruleset.Document {
	var all []*ruleset.Document
	for _, name := range r.poolNames() {
		for _, id := range r.Pools[name].Edits() {
			if earlier := r.Pools[name].Waiting[id].Earlier; earlier != nil && !slices.Contains(all, earlier) {
				all = append(all, earlier)
			}
		}
	}
	return all
}

// HoldsBackTheSame reports whether both records give every node the same.
func (r Record) HoldsBackTheSame(other Record) bool {
	sameEdit := func(a, b Edit) bool {
		return a.Earlier.Edition() == b.Earlier.Edition() && a.Unknown == b.Unknown && a.Inherited == b.Inherited && slices.Equal(a.Revisions, b.Revisions)
	}
	return maps.EqualFunc(r.Pools, other.Pools, func(a, b Pool) bool {
		return maps.EqualFunc(a.Waiting, b.Waiting, sameEdit) && slices.Equal(a.Rescans, b.Rescans)
	})
}

// clone returns a record whose pools can be replaced.
func (r Record) clone() Record {
	pools := map[string]Pool{}
	maps.Copy(pools, r.Pools)
	return Record{r.Stamp, pools}
}

// clone returns a pool that can be changed freely.
func (p Pool) clone() Pool {
	waiting, past := map[ruleset.ID]Edit{}, map[ruleset.ID]History{}
	maps.Copy(waiting, p.Waiting)
	maps.Copy(past, p.Past)
	p.Waiting, p.Past, p.Rescans = waiting, past, slices.Clone(p.Rescans)
	return p
}
