package rollout

import (
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/drain"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// A skip or a deletion evicts no pod, so a DRA driver outlasts it for as long as pods hold its claims. Those pods are not watched.
// The rule is first stored as leaving, which has the controller list the node's pods for each plan from then on.

// A holder that is terminating is looked at often, unless it is overdue and so may never go.
const (
	terminatingPollInterval = 2 * time.Second
	terminationOverdue      = time.Minute
)

// NeedsOtherPods reports whether a node must be planned with a fresh list of all its pods.
func NeedsOtherPods(node Node) bool {
	for _, progress := range node.State.Rules {
		if progress.UsersLeaveFirst && progress.Running() && progress.Phase == state.Leaving {
			return true
		}
	}
	if node.State.Disruption == nil {
		return Tainted(node.Node)
	}
	return needsFreshPodList(node.State.Disruption) || node.State.Reset.HasSlot()
}

// markKeptForClaims finds the DRA drivers that cannot leave yet, and the leaving rules that they depend on.
// None of them counts as stopping, so the node's other rules go on meanwhile.
func markKeptForClaims(node *snapshot, rules ruleList) {
	for _, r := range slices.Backward(rules) {
		if !r.beingRemoved() || r.needsSlot || !r.progress.Running() {
			continue
		}
		if r.progress.UsersLeaveFirst && r.intent != intentRemove && r.current != nil {
			r.kept = whyDriverStays(node, r)
		}
		dependent := rules.dependentsOf(ruleList{r}).find(func(other *ruleState) bool { return other.kept != nil })
		if r.kept == nil && dependent != nil {
			r.kept = deny(dependent.kept.reason, "%s depends on it, and leaves first", dependent.name)
		}
	}
}

// whyDriverStays returns nil once no pod holds a claim of the rule.
func whyDriverStays(node *snapshot, r *ruleState) *denial {
	holders := drain.Scope{Resources: []string{protocol.DRADriver(r.name)}, ClaimDrivers: node.ClaimDrivers}
	staying, leaving := holders.RunningHolder(node.OtherPods), holders.HolderThatLeaves(node.OtherPods, nil)
	var why cause
	pause := maxPollInterval
	switch {
	case !node.PodsListed:
		why = because(state.Dependent, "looking for pods that hold its claims")
	case node.ClaimError != "":
		why = cause{state.ClaimInUse, node.ClaimError}
	case staying != nil:
		why = because(state.ClaimInUse, "pod %s/%s holds a claim, and could not finish terminating without the rule's DRA driver", staying.Namespace, staying.Name)
	case leaving != nil:
		why = because(state.Dependent, "waiting for pod %s/%s to give up its claim", leaving.Namespace, leaving.Name)
		if node.Now.Before(leaving.DeletionTimestamp.Add(terminationOverdue)) {
			pause = terminatingPollInterval
		}
	default:
		return nil
	}
	return &denial{cause: why, until: node.Now.Add(pause)}
}
