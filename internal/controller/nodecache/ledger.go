package nodecache

import (
	"slices"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout/budget"
)

// charge counts a node for its stored state, and for every state that a pending write may give it.
func (c *Cache) charge(e *entry) {
	usage := e.storedUsage
	if held := slices.Concat(e.keptDaemonSets, e.placeInLine, e.reserved); len(held) > 0 {
		usage = usage.Union(held)
	}
	for _, assumed := range e.assumedWrites {
		usage = usage.Union(c.planner.UsageAfter(e.node.Node, assumed))
	}
	c.setUsage(e.node.Name, usage)
}

// Unreserve frees what was kept for a plan with NeedsPods, if no other plan has followed it.
func (c *Cache) Unreserve(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[name]; e != nil && e.reserved != nil {
		e.reserved = nil
		c.charge(e)
		c.wakeWaiters()
	}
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
