package nodecache

import (
	"fmt"
	"strings"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// Census counts the nodes, for the metrics.
type Census struct {
	// Phases has every phase of every rule in force. The other maps have only what some node has.
	Phases  map[RulePhase]int
	Reasons map[RuleReason]int
	// Revisions counts what runs, and Wanted what nodes are yet to get.
	Revisions, Wanted map[RuleRevision]int
	Pools             []PoolCensus
	// LostDevices has, for every rule in force that exposes devices, how many are gone while a pod holds them.
	LostDevices map[string]int
	// Faulty and Suspect count devices, for every Device that a rule in force names or that has any such.
	Faulty, Suspect map[string]int
}

// RulePhase is a phase of a rule.
type RulePhase struct {
	Rule  string
	Phase state.Phase
}

// RuleReason is why a rule is not ready in a pool.
type RuleReason struct {
	RulePhase
	Pool   string
	Reason state.Reason
}

// RuleRevision is a revision that runs in a pool.
type RuleRevision struct{ Rule, Pool, Revision, Version string }

// PoolCensus is the number of slots that a pool has, and how many are taken.
type PoolCensus struct {
	Name string
	// Spec is nil for the default pool.
	Spec        *ruleset.Pool
	Slots, Used int
	// Out counts the NotReady and cordoned nodes, by which Slots is lower than maxUnavailable.
	Out int
}

// Census goes by the nodes' stored states.
func (c *Cache) Census() Census {
	c.mu.Lock()
	defer c.mu.Unlock()
	set := c.planner.Set()
	census := Census{Phases: map[RulePhase]int{}, Reasons: map[RuleReason]int{}, Revisions: map[RuleRevision]int{}, Wanted: map[RuleRevision]int{}}
	for _, rule := range set.Rules {
		for _, phase := range state.Phases {
			census.Phases[RulePhase{rule.Name, phase}] = c.ledger.Count(budget.Key{Kind: budget.RulePhase, Name: rule.Name, Detail: string(phase)})
		}
	}
	census.LostDevices = c.lostDevicesByRule()
	census.Faulty, census.Suspect = c.countByDevice(label.FaultyPrefix), c.countByDevice(label.SuspectPrefix)
	for _, pool := range c.planner.PoolNames() {
		key := budget.Key{Kind: budget.PoolSlot, Name: pool}
		census.Pools = append(census.Pools, PoolCensus{
			Name: pool, Spec: set.Pool(pool), Slots: c.ledger.Limit(set, key), Used: c.ledger.Count(key),
			Out: c.ledger.Count(budget.Key{Kind: budget.PoolOut, Name: pool}),
		})
	}
	for _, e := range c.entries {
		pool := c.planner.OnlyPoolOf(e.node.Node)
		for name, progress := range e.node.State.Rules {
			// What a node stores is input, and must not be able to make up any number of series.
			if set.Rule(name) != nil {
				census.addWaits(name, pool, progress)
			}
			if rev := c.revisions[render.DaemonSetName(name, progress.Revision)]; rev != nil && progress.Running() {
				census.Revisions[RuleRevision{name, pool, rev.ID, rev.Version()}]++
			}
		}
	}
	return census
}

func (c Census) addWaits(rule, pool string, progress state.Rule) {
	for _, status := range []state.Status{progress.Status, progress.Health.Status} {
		if status.Phase != state.Ready && status.IsKnown() {
			c.Reasons[RuleReason{RulePhase{rule, status.Phase}, pool, status.Reason}]++
		}
	}
	if wanted := progress.Wanted; wanted.Revision != "" {
		c.Wanted[RuleRevision{rule, pool, fmt.Sprintf("%.63s", wanted.Revision), fmt.Sprintf("%.63s", wanted.Version)}]++
	}
}

func (c *Cache) lostDevicesByRule() map[string]int {
	lost := map[string]int{}
	for _, rule := range c.planner.Set().Rules {
		if rule.Spec.Expose == nil {
			continue
		}
		count := 0
		for _, e := range c.entries {
			count += label.Lost(e.node.Labels, rule.Name)
		}
		lost[rule.Name] = count
	}
	return lost
}

func (c *Cache) countByDevice(prefix string) map[string]int {
	set, counts := c.planner.Set(), map[string]int{}
	for _, rule := range set.Rules {
		for _, name := range rule.Devices {
			counts[name] = 0
		}
	}
	for _, e := range c.entries {
		if e.node.Labels[label.Attention] == "" {
			continue
		}
		for key := range e.node.Labels {
			// A kubelet must not be able to make up any number of series.
			if name, isCount := strings.CutPrefix(key, prefix); isCount && len(set.Devices[name].Match) > 0 {
				counts[name] += label.Count(e.node.Labels, key)
			}
		}
	}
	return counts
}
