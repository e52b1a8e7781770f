package budget

import (
	"cmp"
	"slices"

	"github.com/hwrules/hwrules/internal/rollout/state"
)

// Usage is the keys that one node counts towards, sorted and each once.
type Usage []Key

// UsageOf returns what a node in this state uses. up says whether the node is Ready, and cordoned whether someone else has cordoned it.
func UsageOf(node state.Node, pools []string, up, cordoned bool) Usage {
	var keys []Key
	for _, pool := range pools {
		keys = append(keys, Key{Kind: PoolMember, Name: pool})
		if node.Disruption == nil && (!up || cordoned) {
			keys = append(keys, Key{Kind: PoolOut, Name: pool})
		}
	}
	if node.Disruption != nil {
		// A node holds one slot, however many pools it is labelled for.
		granting := max(0, slices.Index(pools, node.Disruption.Pool))
		keys = append(keys, Key{Kind: PoolSlot, Name: pools[granting]})
	}
	for name, rule := range node.Rules {
		keys = append(keys, Key{Kind: RuleMember, Name: name}, Key{RulePhase, name, string(rule.CountedPhase())})
		if rule.Ready && node.StartupTaint == "" {
			keys = append(keys, Key{Kind: PoolServing, Name: pools[0]})
		}
		// A disruption or a daemon's restart may stop a rule only to start it again, and the undo of settings goes by the revision too.
		stillNeeded := node.Disruption != nil || rule.StoppedForDaemon || (rule.NeedsUndo && rule.NeedsRestore)
		if rule.Running() || (rule.Revision != "" && stillNeeded) {
			keys = append(keys, Key{RevisionUser, name, rule.Revision})
		}
		if rule.Running() && !rule.Outdated {
			keys = append(keys, Key{RevisionWanted, name, rule.Revision})
		}
		if CountsAsStarting(rule, up) {
			keys = append(keys, Key{Kind: RuleStarting, Name: name})
		}
	}
	if node.Disruption != nil {
		for name, id := range node.Disruption.Targets {
			if id != "" {
				keys = append(keys, Key{RevisionUser, name, id}, Key{RevisionWanted, name, id}, Key{Kind: RuleStarting, Name: name})
			}
		}
	}
	return Usage(nil).Union(keys)
}

// Union returns the keys of both. A node is charged for that while it is unknown whether a write to it took effect.
func (u Usage) Union(other Usage) Usage {
	keys := slices.Concat(u, other)
	slices.SortFunc(keys, func(a, b Key) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Detail, b.Detail))
	})
	return slices.Compact(keys)
}

// CountsAsStarting reports whether a node counts against a rule's maxStarting.
// A node that is switched off does not, unless the rule's own new driver may be what took it down.
func CountsAsStarting(rule state.Rule, up bool) bool {
	return rule.Trying && (up || rule.Unproven)
}
