package nodecache

import (
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// charge counts a node for its stored state, and for every state that a pending write may give it.
func (c *Cache) charge(e *entry) {
	usage := e.storedUsage
	if len(e.keptDaemonSets) > 0 {
		usage = usage.Union(e.keptDaemonSets)
	}
	for _, assumed := range e.assumedWrites {
		usage = usage.Union(c.planner.UsageAfter(e.node.Node, assumed))
	}
	c.setUsage(e.node.Name, usage)
}

// setUsage updates the ledger, and queues the DaemonSets that have lost their last node.
func (c *Cache) setUsage(node string, usage budget.Usage) {
	for _, unused := range c.ledger.Set(node, usage) {
		c.enqueueDaemonSet(render.DaemonSetName(unused.Name, unused.Detail))
	}
}

// RuleInUse reports whether any node needs a DaemonSet of the rule.
func (c *Cache) RuleInUse(rule string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ledger.Count(budget.Key{Kind: budget.RuleRevision, Name: rule}) > 0
}

// PhaseCount is the number of nodes on which a rule is in one phase.
type PhaseCount struct {
	Rule  string
	Phase state.Phase
	Nodes int
}

// SlotCount is the number of slots that a pool has, and how many are taken.
type SlotCount struct {
	Pool        string
	Limit, Used int
}

// Counts reads the ledger for the metrics.
func (c *Cache) Counts() (phases []PhaseCount, slots []SlotCount) {
	c.mu.Lock()
	defer c.mu.Unlock()
	set := c.planner.Set()
	for _, rule := range set.Rules {
		for _, phase := range state.Phases {
			key := budget.Key{Kind: budget.RulePhase, Name: rule.Name, Detail: string(phase)}
			phases = append(phases, PhaseCount{Rule: rule.Name, Phase: phase, Nodes: c.ledger.Count(key)})
		}
	}
	for _, pool := range c.planner.PoolNames() {
		key := budget.Key{Kind: budget.PoolSlot, Name: pool}
		slots = append(slots, SlotCount{Pool: pool, Limit: c.ledger.Limit(set, key), Used: c.ledger.Count(key)})
	}
	return phases, slots
}
