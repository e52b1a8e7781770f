package nodecache

import "github.com/hwrules/hwrules/internal/rollout/budget"

// waitList holds the nodes that wait for one budget, each once, in the order in which they came.
type waitList struct {
	order  []string
	listed map[string]bool
}

func (w *waitList) push(node string) {
	if !w.listed[node] {
		w.listed[node] = true
		w.order = append(w.order, node)
	}
}

func (w *waitList) pop() string {
	node := w.order[0]
	w.order = w.order[1:]
	delete(w.listed, node)
	return node
}

func (c *Cache) addWaiter(key budget.Key, node string) {
	if c.waiters[key] == nil {
		c.waiters[key] = &waitList{listed: map[string]bool{}}
	}
	c.waiters[key].push(node)
}

// wakeWaiters queues as many nodes as each budget has room for, those that have waited longest first.
// Waking all of them would plan every node for each slot that comes free.
// If a woken node does not take the room, its plan ends by calling this again, which wakes the next.
func (c *Cache) wakeWaiters() {
	for key, waiting := range c.waiters {
		room := c.ledger.Admits(c.planner.Set(), key)
		for room > 0 && len(waiting.order) > 0 {
			node := waiting.pop()
			if c.entries[node] != nil {
				c.enqueueNode(node)
				room--
			}
		}
		if len(waiting.order) == 0 {
			delete(c.waiters, key)
		}
	}
}
