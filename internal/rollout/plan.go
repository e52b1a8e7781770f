// Package rollout is the planner. From the documents, a node, its pods and the time, it decides the node's next state
// and what to do about it. It does no I/O. Start reading at Planner.Plan.
//
// A rule's host state is what it changes on the host, such as the modules that it loads. Replacing or undoing a host state
// is a disruption: the node takes a slot of its pool, is tainted and drained, and goes through the steps of steps.go.
// Everything else, such as a first load or a new workload, only sets or removes the label that a rule's DaemonSet selects on.
package rollout

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// Plan decides a node's next move. It fails only for a node that a later release manages, or with ErrPanic.
func (p *Planner) Plan(in Input, ledger *budget.Ledger) (_ Decision, err error) {
	defer recoverAs(&err)

	// 1. What does the node have, and what do its pods report? (observe.go)
	node, err := p.observe(in, ledger)
	if err != nil {
		return Decision{}, err
	}
	// 2. What is to become of each rule, and does that need a slot? (intent.go)
	rules := chooseIntents(node)
	// 3. May the node be disrupted? (admit.go, gates.go)
	gates := gatekeeper{node: node, rules: rules, set: p.set, ledger: ledger, urgent: urgentChanges(node, rules)}
	gates.rules = gates.withEditsDeferred()
	admitted := gates.admitDisruption()
	// 4. Move each rule, and the disruption, one step on. (execute.go, steps.go)
	result := p.execute(gates, admitted)
	// 5. What is stored, and what are people told? (status.go)
	decision := conclude(node, gates.rules, result)
	decision.State.Stamp = p.stampOf(in.Node, decision.State)
	return decision, nil
}

// ErrPanic is a bug in hwrules that one node has brought out. It must not stop the others from being planned.
var ErrPanic = errors.New("planning failed because of a bug in hwrules")

func recoverAs(err *error) {
	if value := recover(); value != nil {
		*err = fmt.Errorf("%w: %v\n%s", ErrPanic, value, debug.Stack())
	}
}

// Input is one node as last seen.
type Input struct {
	Node Node
	// ManagedPods are hwrules' own pods for the node.
	ManagedPods []*corev1.Pod
	// OtherPods are the rest of the node's pods. They must be fresh if NeedsOtherPods says so, and PodsListed is then set.
	// Otherwise they are the Obstacles of the last decision.
	OtherPods  []*corev1.Pod
	PodsListed bool
	// ClaimDrivers lists, for each of those pods, the DRA drivers that have allocated its ResourceClaims.
	ClaimDrivers map[types.UID][]string
	// ClaimError says why they could not be read.
	ClaimError string
	// EvictionErrors say why each pod's last eviction was refused.
	EvictionErrors map[types.UID]string
	// Revisions are those that have, or had, a DaemonSet, by its name.
	Revisions map[string]*revision.Revision
	// DaemonSetErrors say why the API server refused a DaemonSet, by its name.
	DaemonSetErrors map[string]string
	// PodErrors say why it refuses a kind of pod.
	PodErrors map[PodKind]string
	Now       time.Time
}

// Decision is what to do about a node, in the order of its fields.
// Nothing after State may be done until State is stored, so that a crash repeats a step but never skips one.
type Decision struct {
	// NeedsPods means that the node would take a slot, or begin its disruption again. The decision is void, and is made again with a fresh list of the node's pods.
	NeedsPods bool
	// Revisions must each have a DaemonSet.
	Revisions []*revision.Revision
	// DryRuns must each be accepted. Otherwise the decision is void, and the node is planned again with the refusal.
	DryRuns []DryRun
	State   state.Node
	// LiftTaint is the key of the start-up taint, if that is to go as State is stored.
	LiftTaint string
	// EndsReset removes the annotation that has asked for a reset, likewise.
	EndsReset bool
	Events    []Event
	Requests
}

// Requests are what the controller does once a node's state is stored.
type Requests struct {
	Delete []*corev1.Pod
	Create []render.Task
	Evict  []*corev1.Pod
	// BlockedOn are the budgets that the node waits for. Plan it again when one has room.
	BlockedOn []budget.Key
	// Obstacles are the pods that keep the node from a slot. Plan it again when one changes.
	Obstacles []*corev1.Pod
	// RequeueAfter is how soon to plan the node again even if nothing is seen to change; 0 is never.
	RequeueAfter time.Duration
}
