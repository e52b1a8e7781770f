package rollout

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// purpose is what a node asks the gates for.
type purpose uint8

const (
	// takeSlot begins a disruption.
	takeSlot purpose = iota
	// regainSlot goes on with a committed disruption on a node that lacks the taint, and so may have no slot at all.
	regainSlot
	// changeTargets goes on with a disruption that is still draining, after its rules or the node's pools have changed.
	changeTargets
	// beginEvicting goes on with a disruption that has evicted nothing yet. After that, a gate that closes does not stop a drain.
	beginEvicting
	// joinDisruption adds a rule to a committed disruption.
	joinDisruption
	// applyRule gives a rule its new revision within a disruption.
	applyRule
	// startRule gives a rule a revision without a disruption.
	startRule
	// resumeRule starts a stopped rule again, on a revision that has been verified on the node. No budget holds that up.
	resumeRule
	// renewPod replaces a pod whose revision stays the same, as after an upgrade of hwrules.
	renewPod
	// resetDevice takes a slot for a device's reset.
	resetDevice
)

// gates is every condition under which a node must wait. The first that is closed gives the rule its status.
// A gate only reads, and returns nil if it is open.
var gates = []struct {
	check    func(gatekeeper, request) *denial
	purposes []purpose
}{
	{nodeIsUp, []purpose{takeSlot, changeTargets, resetDevice}},
	{noResetHoldsTheSlot, []purpose{takeSlot}},
	{backoffIsOver, []purpose{takeSlot, changeTargets}},
	{dependenciesCanBecomeReady, []purpose{takeSlot, changeTargets}},
	{predecessorsHaveLeft, []purpose{applyRule, startRule, resumeRule}},
	{dependenciesAreReady, []purpose{applyRule, startRule, resumeRule}},
	{hostIsFree, []purpose{applyRule}},
	{podsAreAccepted, []purpose{takeSlot, changeTargets, joinDisruption, startRule, renewPod}},
	{building.isDone, []purpose{takeSlot, changeTargets, joinDisruption, startRule}},
	{imagesArePulled, []purpose{takeSlot, changeTargets, joinDisruption}},
	{checking.hasNotFailed, []purpose{takeSlot, changeTargets, joinDisruption}},
	{nodeHasOnePool, []purpose{takeSlot, regainSlot, changeTargets, resetDevice}},
	{noPodIsInTheWay, []purpose{takeSlot, changeTargets, beginEvicting, joinDisruption}},
	{windowIsOpen, []purpose{takeSlot, changeTargets, joinDisruption}},
	{windowAllowsEvictions, []purpose{beginEvicting}},
	{windowAllowsReset, []purpose{resetDevice}},
	{poolHasSlot, []purpose{takeSlot, regainSlot, resetDevice}},
	{belowRevisionLimit, []purpose{takeSlot, changeTargets, joinDisruption, startRule}},
	{belowMaxStarting, []purpose{takeSlot, changeTargets, joinDisruption, startRule, renewPod}},
	{checking.isDone, []purpose{takeSlot, changeTargets, joinDisruption}},
}

// gatekeeper holds what the gates read.
type gatekeeper struct {
	node *snapshot
	// rules are all of the node's.
	rules  ruleList
	set    *ruleset.Set
	ledger *budget.Ledger
	urgent state.Urgent
}

type request struct {
	purpose purpose
	// rules are those that ask. A request for a slot is made for all that need one, and any other for a single rule.
	rules ruleList
	// hostBusy says that another rule of the disruption is changing the host, or waits for a reboot.
	hostBusy bool
	// urgent frees a reset from the pool's windows.
	urgent bool
}

// denial is a closed gate's answer. The node is planned again when it or its pods change. A gate that can open
// without that must set blockedOn, until or obstacles, or the node would wait for ever.
type denial struct {
	cause
	blockedOn []budget.Key
	until     time.Time
	obstacles []*corev1.Pod
}

func deny(reason state.Reason, format string, args ...any) *denial {
	return &denial{cause: because(reason, format, args...)}
}

// check returns the first closed gate's denial, or nil.
func (g gatekeeper) check(req request) *denial {
	for _, gate := range gates {
		if !slices.Contains(gate.purposes, req.purpose) {
			continue
		}
		if denied := gate.check(g, req); denied != nil {
			return denied
		}
	}
	return nil
}

func nodeIsUp(g gatekeeper, _ request) *denial {
	if !g.node.up {
		return &denial{cause: nodeDown}
	}
	return nil
}

func backoffIsOver(g gatekeeper, _ request) *denial {
	if backoff := backoffInForce(g.node); backoff != nil && g.node.Now.Before(backoff.Until) {
		return &denial{cause: backingOff(backoff), until: backoff.Until}
	}
	return nil
}

// hostIsFree lets the rules of a disruption change the host one at a time.
func hostIsFree(_ gatekeeper, req request) *denial {
	if req.hostBusy {
		return &denial{cause: anotherRuleFirst}
	}
	return nil
}

func nodeHasOnePool(g gatekeeper, _ request) *denial {
	if len(g.node.pools) > 1 {
		return deny(state.SeveralPools, "the node is in pools %s, so it is never disrupted; make their selectors exclusive", strings.Join(g.node.pools, " and "))
	}
	return nil
}
