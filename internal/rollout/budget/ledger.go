// Package budget counts what the nodes of a cluster share, such as a pool's slots, and says how much of each is left.
package budget

import "slices"

// Key names one thing that the Ledger counts.
type Key struct {
	Kind Kind
	// Name is a pool's, "" being the default pool, or a rule's.
	Name string
	// Detail is a revision, a phase or a fingerprint. For RuleStarting it is a pool that runs an earlier edition of the rule, or "".
	Detail string
}

// Kind says what a Key counts.
type Kind uint8

// The values of Kind.
const (
	// PoolMember counts a pool's nodes.
	PoolMember Kind = iota
	// PoolSlot counts a pool's disrupted nodes.
	PoolSlot
	// PoolOut counts a pool's nodes that are NotReady or cordoned, and hold no slot.
	PoolOut
	// PoolFirstInLine counts those that wait for a slot, and would take no further node out of service with it.
	PoolFirstInLine
	// PoolServing counts a pool's nodes that have started up, and on which some rule is ready.
	PoolServing
	// RuleMember counts the nodes that have a rule, or wait for it.
	RuleMember
	// RulePhase counts a rule's nodes in one phase.
	RulePhase
	// RuleStarting counts the nodes on which a rule is unverified.
	RuleStarting
	// RevisionUser counts the nodes that need a revision's DaemonSet.
	RevisionUser
	// RuleRevision counts a rule's revisions that have users.
	RuleRevision
	// RevisionWanted counts the users of a revision that are not waiting to leave it.
	RevisionWanted
	// RuleWantedRevisions counts a rule's revisions that have such users.
	RuleWantedRevisions
	// DistinctHolder counts the nodes that have a distinct rule and its device.
	DistinctHolder
	// DistinctDevice counts those of them that have a device with one fingerprint, or for "" whose fingerprints are unknown.
	DistinctDevice
	// DistinctUnseen counts those of them whose labels may be stale.
	DistinctUnseen
)

// totals maps each Kind that is counted by revision to the Kind that counts the rule's revisions with any such node.
var totals = map[Kind]Kind{RevisionUser: RuleRevision, RevisionWanted: RuleWantedRevisions}

// Ledger sums the usage of all nodes. It is all that the plan for one node knows of the others,
// which keeps the work for a node independent of the cluster's size.
type Ledger struct {
	nodes  map[string]Usage
	counts map[Key]int
}

// NewLedger returns the ledger of a cluster without nodes.
func NewLedger() *Ledger {
	return &Ledger{nodes: map[string]Usage{}, counts: map[Key]int{}}
}

// Count returns how many nodes use a key.
func (l *Ledger) Count(key Key) int { return l.counts[key] }

// UsedByOthers reports whether any node but this one uses a key.
func (l *Ledger) UsedByOthers(node string, key Key) bool {
	if slices.Contains(l.nodes[node], key) {
		return l.Count(key) > 1
	}
	return l.Count(key) > 0
}

// Set replaces a node's usage; nil forgets the node. It returns the revisions that lost their last user.
func (l *Ledger) Set(node string, usage Usage) (unused []Key) {
	former := l.nodes[node]
	l.nodes[node] = usage
	if usage == nil {
		delete(l.nodes, node)
	}
	// Adding comes first, so that a revision which the node keeps never falls to zero users.
	for _, key := range usage {
		l.add(key, 1)
		if total, ok := totals[key.Kind]; ok && l.Count(key) == 1 {
			l.add(Key{Kind: total, Name: key.Name}, 1)
		}
	}
	for _, key := range former {
		l.add(key, -1)
		if total, ok := totals[key.Kind]; ok && l.Count(key) == 0 {
			l.add(Key{Kind: total, Name: key.Name}, -1)
		}
		if key.Kind == RevisionUser && l.Count(key) == 0 {
			unused = append(unused, key)
		}
	}
	return unused
}

func (l *Ledger) add(key Key, n int) {
	l.counts[key] += n
	if l.counts[key] == 0 {
		delete(l.counts, key)
	}
}
