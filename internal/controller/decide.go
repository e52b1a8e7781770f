package controller

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// claimLifetime outlasts the API server's own limit on a request, after which a write can no longer land.
const claimLifetime = 2 * time.Minute

// step is a decision with the objects that carry it out.
type step struct {
	rollout.Decision
	// next is the node as it is to be stored, or nil if it already is.
	next *corev1.Node
	pods []*corev1.Pod
	// daemonSets must be right first. A refusal of one voids the step, and the node is planned again knowing it.
	daemonSets []string
	// inDoubt means that an earlier write may yet land.
	inDoubt bool
}

// node returns a node as last seen.
func (f *fleet) node(name string) (node rollout.Node, known bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if m := f.members[name]; m != nil {
		return m.node(), true
	}
	return rollout.Node{}, false
}

// claimLapsed reports whether a write to a node has been in doubt for too long to land.
func (f *fleet) claimLapsed(name string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	m := f.members[name]
	return m != nil && m.claims != nil && time.Since(m.claimedAt) > claimLifetime
}

// decide plans a node and, in the same breath, charges the ledger for the outcome.
// It returns nil if the node has changed since the input was gathered; the change has queued it again.
func (f *fleet) decide(in rollout.Input) (*step, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	node := in.Node.Node
	m := f.members[node.Name]
	if m == nil || !m.packed.samePlan(pack(node)) {
		return nil, nil
	}
	defer f.wake()
	defer f.charge(m)

	// A node does not compete with its own claim.
	f.release(f.ledger.Set(node.Name, m.stored))
	in.Revisions, in.DaemonSetErrors, in.EvictionErrors = f.revisions, f.rejections, m.refusals
	decision, err := f.planner.Plan(in, f.ledger)
	if err != nil {
		return nil, err
	}

	s := &step{Decision: decision, inDoubt: m.claims != nil}
	if next := rollout.WithState(node, decision.State); rollout.Differs(node, next) {
		// A heartbeat may have come since the input was gathered.
		s.next, next.ResourceVersion = next, m.packed.ResourceVersion
		m.claims, m.claimedAt = appendClaim(m.claims, decision.State), in.Now
	}
	for _, rev := range decision.Revisions {
		name := render.DaemonSetName(rev.Rule, rev.ID)
		// A DaemonSet that was deleted while nobody led has no event to tell of it.
		if f.revisions[name] == nil {
			f.recheckDaemonSet(name)
		}
		f.revisions[name] = rev
		// The planner has allowed for a known refusal of what the node already has, and its other rules need not suffer.
		if f.rejections[name] == "" || node.Labels[label.RulePrefix+rev.Rule] != rev.ID {
			s.daemonSets = append(s.daemonSets, name)
		}
	}
	for _, task := range decision.Create {
		s.pods = append(s.pods, f.planner.Pod(task))
	}
	for _, resource := range decision.BlockedOn {
		if f.waiters[resource] == nil {
			f.waiters[resource] = map[string]struct{}{}
		}
		f.waiters[resource][node.Name] = struct{}{}
	}
	return s, nil
}

// appendClaim adds a state unless it repeats the last one, as the retries of one write do.
func appendClaim(claims []state.Node, claim state.Node) []state.Node {
	if n := len(claims); n > 0 && claims[n-1].String() == claim.String() {
		return claims
	}
	return append(claims, claim)
}

// dropClaim is for a write that is known not to have landed.
func (f *fleet) dropClaim(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if m := f.members[name]; m != nil {
		m.claims = nil
		f.charge(m)
		f.wake()
	}
}

// inDoubt reports whether any write to a node may yet land.
func (f *fleet) inDoubt() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range f.members {
		if m.claims != nil {
			return true
		}
	}
	return false
}

// noteRefusals keeps why evictions were refused, and plans the node again if there is something new to say.
func (f *fleet) noteRefusals(name string, refusals map[types.UID]string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if m := f.members[name]; m != nil && !maps.Equal(m.refusals, refusals) {
		m.refusals = refusals
		f.replan(name)
	}
}
