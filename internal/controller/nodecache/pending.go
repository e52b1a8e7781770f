package nodecache

import (
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// PendingWriteLifetime is longer than the API server's own limit on a request, after which a write can no longer land.
const PendingWriteLifetime = 2 * time.Minute

// hasPendingWrite is true from the moment that Decide asks for a write until its outcome is known:
// either a newer version of the node is seen, or DropPendingWrites is called.
func (e *entry) hasPendingWrite() bool { return len(e.assumedWrites) > 0 }

// assumeWrite records a state that is about to be sent. Retries that take the same of the budgets are recorded once.
func (c *Cache) assumeWrite(e *entry, next state.Node) {
	e.lastWriteAt = c.now()
	usage := func(assumed state.Node) budget.Usage { return c.planner.UsageAfter(e.node.Node, assumed) }
	if n := len(e.assumedWrites); n == 0 || !slices.Equal(usage(e.assumedWrites[n-1]), usage(next)) {
		e.assumedWrites = append(e.assumedWrites, next)
	}
}

// PendingWriteExpired reports whether a write to the node has been pending for too long to land any more.
// It may have landed unseen, so the caller must read and Confirm the node before it calls DropPendingWrites.
func (c *Cache) PendingWriteExpired(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[name]
	return e != nil && e.hasPendingWrite() && c.now().Sub(e.lastWriteAt) > PendingWriteLifetime
}

// DropPendingWrites frees what was charged for a node's pending writes. The caller must know that none of them can land.
func (c *Cache) DropPendingWrites(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[name]; e != nil {
		e.assumedWrites = nil
		c.charge(e)
		c.wakeWaiters()
	}
}

// Abandon frees what was charged for a plan whose write certainly did not land. The charge stays if an earlier write still can.
func (c *Cache) Abandon(name string, plan *Plan) {
	if !plan.EarlierWritePending {
		c.DropPendingWrites(name)
	}
}

// AnyPendingWrite reports whether a write to any node may yet land.
func (c *Cache) AnyPendingWrite() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.entries {
		if e.hasPendingWrite() {
			return true
		}
	}
	return false
}
