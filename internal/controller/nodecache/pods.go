package nodecache

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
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

// HasObstacles reports whether the node's last plan found pods that keep it from a slot.
func (c *Cache) HasObstacles(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[name]
	return e != nil && len(e.obstacles) > 0
}

// RefreshObstacles brings those up to date from a list of the node's pods. If one has changed or gone, the node is planned again.
func (c *Cache) RefreshObstacles(name string, listed []corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[name]
	if e == nil {
		return
	}
	var present []*corev1.Pod
	for _, old := range e.obstacles {
		if i := slices.IndexFunc(listed, func(pod corev1.Pod) bool { return pod.UID == old.UID }); i >= 0 {
			present = append(present, &listed[i])
		}
	}
	if !slices.EqualFunc(present, e.obstacles, func(a, b *corev1.Pod) bool { return a.ResourceVersion == b.ResourceVersion }) {
		e.obstacles = copies(present)
		c.enqueueNode(name)
	}
}

// copies keeps a few pods from holding their whole list in memory.
func copies(pods []*corev1.Pod) (copied []*corev1.Pod) {
	for _, pod := range pods {
		own := *pod
		own.ManagedFields = nil
		copied = append(copied, &own)
	}
	return copied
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
// That is so while it is drained or changed, or a DRA driver is leaving, because no such wait may end on stale data. It stays so
// until the informer has caught up, because the planner would otherwise see older pods than it saw before.
func (c *Cache) NeedsPodList(node rollout.Node) bool {
	if rollout.NeedsOtherPods(node) {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[node.Name]
	return e != nil && e.podCacheLags
}
