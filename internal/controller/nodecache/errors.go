package nodecache

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hwrules/hwrules/internal/rollout/budget"
)

// RefuseWrite is for a write that the API server has refused. The node's slot and its share of maxStarting are freed as usual.
// The DaemonSets that were made for the write stay until the next plan, or each retry would create and delete them.
func (c *Cache) RefuseWrite(name string, plan *Plan) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[name]; e != nil {
		usage := c.planner.UsageAfter(e.node.Node, plan.State)
		e.keptDaemonSets = slices.DeleteFunc(usage, func(key budget.Key) bool { return key.Kind != budget.RevisionUser })
		c.charge(e)
	}
}

// SetNodeError records why a node cannot be planned or written, since the node's own state cannot say so. "" clears the error.
// It reports whether the message has changed. When one node recovers, the others are tried again at once.
func (c *Cache) SetNodeError(name, message string) (changed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	former := c.nodeErrors[name]
	if message != "" {
		c.nodeErrors[name], c.recovering = message, false
		return message != former
	}
	delete(c.nodeErrors, name)
	if former != "" && !c.recovering {
		c.recovering = true
		for other := range c.nodeErrors {
			c.enqueueNode(other)
		}
	}
	c.recovering = c.recovering && len(c.nodeErrors) > 0
	return former != ""
}

// NodeErrors returns a line for each of the first few nodes that have an error, by name.
func (c *Cache) NodeErrors() []string {
	const most = 5
	c.mu.Lock()
	defer c.mu.Unlock()
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(c.nodeErrors)) {
		if len(lines) == most {
			return append(lines, "further nodes: see the controller's log")
		}
		lines = append(lines, fmt.Sprintf("node %s: %s", name, c.nodeErrors[name]))
	}
	return lines
}
