package rollout

import (
	"cmp"
	"slices"

	"github.com/hwrules/hwrules/internal/rollout/state"
)

// Key is something that nodes share, and that the Ledger counts.
type Key struct {
	Kind Kind
	// Name is a pool's, "" being the default pool, or a rule's.
	Name string
	// Detail is a revision or a phase.
	Detail string
}

// Kind says what a Resource counts.
type Kind uint8

// The values of ResourceKind.
const (
	// PoolMember counts a pool's nodes.
	PoolMember Kind = iota
	// PoolSlot counts a pool's disrupted nodes.
	PoolSlot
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
)

// Usage is the resources that one node takes, sorted and each once.
type Usage []Key

// Union is what a node must be charged while it is unknown whether a write took effect.
func (u Usage) Union(other Usage) Usage {
	return slices.Concat(u, other).normal()
}

func (u Usage) normal() Usage {
	slices.SortFunc(u, func(a, b Key) int {
		if a.Kind != b.Kind {
			return cmp.Compare(a.Kind, b.Kind)
		}
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Detail, b.Detail))
	})
	return slices.Compact(u)
}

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

// Set replaces a node's usage; nil forgets the node. It returns the revisions that lost their last user.
func (l *Ledger) Set(node string, usage Usage) (unused []Key) {
	// An equal usage is stored too, so that its slice is shared with the caller.
	former := l.nodes[node]
	if l.nodes[node] = usage; usage == nil {
		delete(l.nodes, node)
	}
	if slices.Equal(usage, former) {
		return nil
	}
	for _, resource := range usage {
		if l.add(resource, 1) == 1 && resource.Kind == RevisionUser {
			l.add(Key{Kind: RuleRevision, Name: resource.Name}, 1)
		}
	}
	for _, resource := range former {
		if l.add(resource, -1) == 0 && resource.Kind == RevisionUser {
			l.add(Key{Kind: RuleRevision, Name: resource.Name}, -1)
			unused = append(unused, resource)
		}
	}
	return unused
}

func (l *Ledger) add(resource Key, n int) int {
	total := l.counts[resource] + n
	if l.counts[resource] = total; total == 0 {
		delete(l.counts, resource)
	}
	return total
}

// Count returns how much of a resource is taken.
func (l *Ledger) Count(resource Key) int { return l.counts[resource] }

// usage is what a node in this state takes.
func usage(progress state.Node, pools []string, up bool) Usage {
	u := make(Usage, 0, 1+4*len(progress.Rules))
	for _, pool := range pools {
		u = append(u, Key{Kind: PoolMember, Name: pool})
		if progress.Change != nil {
			u = append(u, Key{Kind: PoolSlot, Name: pool})
		}
	}
	for name, rule := range progress.Rules {
		u = append(u, Key{Kind: RuleMember, Name: name}, Key{RulePhase, name, string(rule.Phase)})
		// A change may stop a rule only to start it again, so its DaemonSet must stay.
		if rule.Running() || (rule.Revision != "" && progress.Change != nil) {
			u = append(u, Key{RevisionUser, name, rule.Revision})
		}
		if unverified(rule, up) {
			u = append(u, Key{Kind: RuleStarting, Name: name})
		}
	}
	if progress.Change != nil {
		for name, id := range progress.Change.Targets {
			if id != "" {
				u = append(u, Key{RevisionUser, name, id}, Key{Kind: RuleStarting, Name: name})
			}
		}
	}
	return u.normal()
}

// unverified leaves out a node that is switched off, unless the rule's own new driver may be what took it down.
func unverified(rule state.Rule, up bool) bool {
	trying := rule.Phase == state.Starting || rule.Phase == state.Failed || rule.Reason == state.NodeDown
	return rule.Running() && !rule.Ready && trying && (up || rule.Unproven)
}
