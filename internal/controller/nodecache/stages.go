package nodecache

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/internal/rollout/stage"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// standing is a node's part of a survey, with the pods that it was found from. It is dropped when the node or the planner changes.
type standing struct {
	stage.Standing
	pods []*corev1.Pod
	// plannable is false for a node that is no evidence of anything.
	plannable bool
}

// Survey returns what a promotion goes by. podsOf gives hwrules' own pods on a node, and runs under the cache's lock.
// Only the nodes that have changed since the last survey are looked at again.
func (c *Cache) Survey(podsOf func(node string) []*corev1.Pod) stage.Survey {
	c.mu.Lock()
	defer c.mu.Unlock()
	survey := stage.Survey{}
	for _, name := range slices.Sorted(maps.Keys(c.entries)) {
		e, pods := c.entries[name], podsOf(name)
		if e.standing == nil || !slices.Equal(e.standing.pods, pods) {
			found, err := c.planner.Standing(rollout.Input{Node: e.node, ManagedPods: pods, Revisions: c.revisions, Now: c.now()})
			e.standing = &standing{Standing: found, pods: pods, plannable: err == nil}
		}
		if e.standing.plannable {
			survey.Add(e.standing.Standing)
		}
	}
	return survey
}

// Running returns the rules that nodes are labelled for, and the stamps that they have, each once.
func (c *Cache) Running() (rules []string, stamps []state.Stamp) {
	c.mu.Lock()
	defer c.mu.Unlock()
	names, found := map[string]bool{}, map[state.Stamp]bool{}
	for _, rev := range c.revisions {
		names[rev.Rule] = c.ledger.Count(budget.Key{Kind: budget.RuleRevision, Name: rev.Rule}) > 0
	}
	maps.DeleteFunc(names, func(_ string, runs bool) bool { return !runs })
	for _, e := range c.entries {
		found[e.node.State.Stamp] = true
	}
	delete(found, state.Stamp{})
	return slices.Sorted(maps.Keys(names)), slices.Collect(maps.Keys(found))
}
