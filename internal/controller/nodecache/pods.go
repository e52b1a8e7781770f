package nodecache

import (
	"maps"

	"k8s.io/apimachinery/pkg/types"

	"github.com/hwrules/hwrules/internal/rollout"
)

// SetEvictionErrors records why the node's last evictions were refused.
// If the reasons have changed, the node is planned again so that its status shows them.
func (c *Cache) SetEvictionErrors(name string, reasons map[types.UID]string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[name]; e != nil && !maps.Equal(e.evictionErrors, reasons) {
		e.evictionErrors = reasons
		c.enqueueNode(name)
	}
}

// EvictionErrors returns what was last recorded. The result must not be modified.
func (c *Cache) EvictionErrors(name string) map[types.UID]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[name]; e != nil {
		return e.evictionErrors
	}
	return nil
}

// ClaimDrivers returns each pod's DRA drivers, as they were read for the node's last plan. The result must not be modified.
func (c *Cache) ClaimDrivers(name string) map[types.UID][]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[name]; e != nil {
		return e.claimDrivers
	}
	return nil
}

// SetPodCacheLags records whether a fresh list of the node's pods differed from the informer's copies.
func (c *Cache) SetPodCacheLags(name string, lags bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[name]; e != nil {
		e.podCacheLags = lags
	}
}

// NeedsPodList reports whether a node must be planned with a fresh list of its pods, rather than the informer's copies.
// That is so while it holds a slot or a DRA driver is leaving, because neither wait may end on stale data. It stays so until
// the informer has caught up, because the planner would otherwise see older pods than it saw before.
func (c *Cache) NeedsPodList(node rollout.Node) bool {
	if rollout.NeedsOtherPods(node) {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[node.Name]
	return e != nil && e.podCacheLags
}
