package nodecache

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// Plan is the planner's decision, with the objects that carry it out.
type Plan struct {
	rollout.Decision
	// DaemonSets must be up to date before the node is written. If one is refused, the node is planned again.
	DaemonSets []string
	// Next is the node as it is to be stored, or nil if no write is needed.
	Next *corev1.Node
	// Grants means that the write gives the node a slot, or a distinct rule's place. It must not land after this leader's term.
	Grants bool
	// Pods are the one-shot pods to create.
	Pods []Pod
	// DryRunPods come before all else. If one is refused, the plan is void.
	DryRunPods []Pod
	// EvictionErrors are the refusals of the last evictions.
	EvictionErrors map[types.UID]string
	// EarlierWritePending means that the write of an earlier plan may yet land.
	EarlierWritePending bool
}

// Decide plans a node and charges the ledger for the outcome under one lock, so that two nodes never get the same slot.
// The caller gives the node, its pods and the time, and Decide fills in the rest of the input.
// It returns nil if the node has changed since the caller read it; that change has queued the node again.
func (c *Cache) Decide(in rollout.Input) (*Plan, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[in.Node.Name]
	if e == nil || !samePlanInput(e.node.Node, in.Node.Node) {
		return nil, nil
	}

	// A node must not compete with its own pending writes, so they are left out of the ledger while it is planned.
	c.setUsage(in.Node.Name, e.storedUsage)
	plan, err := c.plan(e, in)
	c.charge(e)
	c.wakeWaiters()
	return plan, err
}

// plan runs the planner, and records the write, the revisions and the waits that its decision calls for.
func (c *Cache) plan(e *entry, in rollout.Input) (*Plan, error) {
	in.Revisions = c.revisions
	in.DaemonSetErrors = c.daemonSetErrors()
	in.PodErrors = c.podErrors
	in.EvictionErrors = e.evictionErrors
	if !in.PodsListed && len(e.obstacles) > 0 {
		in.OtherPods, in.ClaimDrivers = e.obstacles, e.claimDrivers
	}
	kept := e.keptDaemonSets
	e.claimDrivers, e.keptDaemonSets, e.placeInLine, e.reserved = in.ClaimDrivers, nil, nil, nil
	decision, err := c.planner.Plan(in, c.ledger)
	if err != nil {
		return nil, err
	}

	node := in.Node.Node
	e.obstacles = copies(decision.Obstacles)
	if decision.NeedsPods {
		e.reserved, e.keptDaemonSets = c.planner.UsageAfter(node, decision.State), kept
		return &Plan{Decision: rollout.Decision{NeedsPods: true}}, nil
	}
	plan := &Plan{Decision: decision, EarlierWritePending: e.hasPendingWrite(), EvictionErrors: e.evictionErrors}
	plan.DryRunPods = c.dryRunsDue(decision.DryRuns)
	if next := decision.Applied(node); rollout.Differs(node, next) {
		// A heartbeat may have raised the version since the caller read the node.
		next.ResourceVersion = e.node.ResourceVersion
		plan.Next, plan.Grants = next, c.grants(e, decision.State)
		c.assumeWrite(e, decision.State)
	}
	for _, rev := range decision.Revisions {
		name := render.DaemonSetName(rev.Rule, rev.ID)
		running := node.Labels[label.RulePrefix+rev.Rule] == rev.ID
		// If the DaemonSet was deleted while no replica led, no watch event will queue it. A new one waits for the dry runs.
		if c.revisions[name] == nil && (running || len(plan.DryRunPods) == 0) {
			c.enqueueDaemonSet(name)
		}
		c.revisions[name] = rev

		// A refused update of a DaemonSet that the node already runs must not block the node's other rules.
		refusedButRunning := in.DaemonSetErrors[name] != "" && running
		if !refusedButRunning {
			plan.DaemonSets = append(plan.DaemonSets, name)
		}
	}
	for _, task := range decision.Create {
		plan.Pods = append(plan.Pods, Pod{c.planner.Pod(task), rollout.KindOf(task)})
	}
	for _, key := range decision.BlockedOn {
		c.addWaiter(key, node.Name)
		if key.Kind == budget.PoolFirstInLine {
			e.placeInLine = budget.Usage{key}
		}
	}
	return plan, nil
}

func (c *Cache) grants(e *entry, next state.Node) bool {
	takesSlot := next.Disruption != nil && !rollout.Tainted(e.node.Node)
	return takesSlot || slices.ContainsFunc(c.planner.UsageAfter(e.node.Node, next), func(key budget.Key) bool {
		return key.Kind == budget.DistinctHolder && !slices.Contains(e.storedUsage, key)
	})
}
