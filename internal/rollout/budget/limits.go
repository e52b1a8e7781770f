package budget

import (
	"math"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hwrules/hwrules/internal/config/ruleset"
)

const (
	// MaxRevisions is in how many ways one rule may resolve. Each is a DaemonSet.
	MaxRevisions = 64
	// The default maxStarting is a quarter of a rule's nodes, and at least this.
	minDefaultStarting = 3
)

// Limit returns how many of a PoolSlot, RuleStarting, DistinctHolder or RuleWantedRevisions the documents allow at once.
func (l *Ledger) Limit(set *ruleset.Set, key Key) int {
	switch key.Kind {
	case PoolSlot:
		// One slot is always left, or a few dead nodes would keep a fix from all the others.
		most := l.MaxUnavailable(set, key.Name)
		return min(most, max(1, most-l.Count(Key{Kind: PoolOut, Name: key.Name})))
	case RuleStarting:
		members := l.Count(Key{Kind: RuleMember, Name: key.Name})
		if rule := set.Rule(key.Name); rule != nil && rule.Spec.Rollout.MaxStarting != nil {
			return scale(rule.Spec.Rollout.MaxStarting, members)
		}
		return max(minDefaultStarting, members/4)
	case DistinctHolder:
		return 1
	default:
		return MaxRevisions
	}
}

// MaxUnavailable returns how many slots a pool has while all its other nodes are in service.
func (l *Ledger) MaxUnavailable(set *ruleset.Set, name string) int {
	if pool := set.Pool(name); pool != nil && pool.Spec.MaxUnavailable != nil {
		return scale(pool.Spec.MaxUnavailable, l.Count(Key{Kind: PoolMember, Name: name}))
	}
	return 1
}

// Room returns how many more nodes may use a limited key. For PoolFirstInLine, it is how many such nodes may take a slot.
func (l *Ledger) Room(set *ruleset.Set, key Key) int {
	switch key.Kind {
	case PoolFirstInLine:
		return l.MaxUnavailable(set, key.Name) - l.Count(Key{Kind: PoolSlot, Name: key.Name})
	case PoolSlot:
		return l.Limit(set, key) - l.Count(key) - l.Count(Key{Kind: PoolFirstInLine, Name: key.Name})
	}
	return l.Limit(set, key) - l.Count(key)
}

// Admits returns how many of the nodes that wait for a key could go on now.
func (l *Ledger) Admits(set *ruleset.Set, key Key) int {
	var open bool
	switch key.Kind {
	case RevisionWanted, PoolServing:
		open = l.Count(key) > 0
	case RuleWantedRevisions:
		open = l.Room(set, key) > 0
	default:
		return l.Room(set, key)
	}
	// These let any number of nodes go on.
	if open {
		return math.MaxInt
	}
	return 0
}

// scale rounds a percentage down, but to 0 only if it is 0%. An unreadable limit allows nothing.
func scale(limit *intstr.IntOrString, total int) int {
	allowed, err := intstr.GetScaledValueFromIntOrPercent(limit, total, false)
	if err != nil {
		return 0
	}
	if percent, _ := intstr.GetScaledValueFromIntOrPercent(limit, 100, false); percent > 0 {
		return max(allowed, 1)
	}
	return 0
}
