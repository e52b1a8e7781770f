package rollout

import (
	"cmp"
	"slices"

	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// A committed disruption cannot give its slot back when a gate closes. So it goes on without the rules that the gate is
// closed for, and without those that could only keep it waiting.

// withEditsDeferred returns the rules, with each driver daemon that may not have its edit yet aimed at its old revision.
// That is a daemon which a committed disruption stops for another rule's sake, and so cannot leave out.
func (g gatekeeper) withEditsDeferred() ruleList {
	if !g.node.committed.exists() {
		return g.rules
	}
	g.rules = slices.Clone(g.rules)
	for i, r := range g.rules {
		edited := r.intent == intentRun && r.progress.Daemon && r.desired.ID != r.progress.Revision
		if !edited || !canGoOnWithCurrent(g.rules, r) {
			continue
		}
		forAnotherRule := g.node.committed.target(r.name) == r.progress.Revision || (!g.node.committed.covers(r.name) && g.daemonMustStop(r))
		if forAnotherRule && g.check(request{purpose: joinDisruption, rules: ruleList{r}}) != nil {
			deferred := *r
			deferred.desired, g.rules[i] = r.current, &deferred
		}
	}
	return g.rules
}

// leftOutOfDisruption returns the rules that the node's committed disruption must go on without, each with the reason.
func (g gatekeeper) leftOutOfDisruption() map[string]*denial {
	if !g.node.committed.exists() {
		return g.leftOutOfDrain()
	}
	leftOut := map[string]*denial{}
	staysDown := func(name string) bool { return leftOut[name] != nil && !g.keepsServing(g.rules.named(name)) }
	for _, r := range g.rules {
		if r.intent != intentRun || g.daemonMustStop(r) {
			continue
		}
		dependencies := g.rules.dependenciesOf(r)
		missing := r.stuckBehind
		if i := slices.IndexFunc(dependencies, staysDown); i >= 0 {
			missing = dependencies[i]
		}
		joins := g.node.disrupts(r) && g.node.committed.target(r.name) == ""

		if missing != "" {
			leftOut[r.name] = deny(state.Dependency, "it needs %s, which is not ready", missing)
		} else if joins {
			if denied := g.check(request{purpose: joinDisruption, rules: ruleList{r}}); denied != nil {
				leftOut[r.name] = denied
			}
		}
	}
	for _, r := range g.rules.filter(func(r *ruleState) bool { return r.intent == intentRemove && r.needsSlot && !g.daemonMustStop(r) }) {
		// No other gate applies to a rule that leaves.
		joins := request{purpose: joinDisruption, rules: ruleList{r}}
		if denied := cmp.Or(noPodIsInTheWay(g, joins), windowIsOpen(g, joins)); denied != nil {
			leftOut[r.name] = denied
		}
	}
	g.keepPredecessors(leftOut)
	return leftOut
}

// leftOutOfDrain lets a drain that has begun to evict finish, when further rules come to need a slot and a gate is closed for them.
func (g gatekeeper) leftOutOfDrain() map[string]*denial {
	leftOut, disruption := map[string]*denial{}, g.node.stored.Disruption
	if disruption == nil || !disruption.Evicting || !g.node.tainted {
		return leftOut
	}
	waiting := g.rules.filter(func(r *ruleState) bool { return r.needsSlot })
	further := waiting.filter(func(r *ruleState) bool {
		_, targeted := disruption.Targets[r.name]
		return !targeted
	})
	// A rule that is tied to the disruption cannot be left out of it.
	if len(further) == 0 || further.any(func(r *ruleState) bool { return g.belongToDisruption(ruleList{r}) }) {
		return leftOut
	}
	if denied := g.check(request{purpose: changeTargets, rules: waiting}); denied != nil {
		for _, r := range further {
			leftOut[r.name] = denied
		}
	}
	return leftOut
}

// keepPredecessors leaves out the rules that a left-out one is to replace, and their dependents, if they still run.
// Otherwise the node would end up with neither.
func (g gatekeeper) keepPredecessors(leftOut map[string]*denial) {
	for _, r := range g.rules {
		waitsToLeave := r.intent == intentRemove && r.needsSlot && !g.node.committed.covers(r.name)
		if !waitsToLeave || g.daemonMustStop(r) {
			continue
		}
		waitsFor := g.rules.find(func(other *ruleState) bool {
			return leftOut[other.name] != nil && (other.replaces(r) || (other.intent == intentRemove && r.dependsOn(other)))
		})
		if waitsFor != nil {
			leftOut[r.name] = leftOut[waitsFor.name]
		}
	}
}

// keepsServing reports whether a rule that is left out is ready on its former revision, or will be before the disruption ends.
func (g gatekeeper) keepsServing(r *ruleState) bool {
	if r.ready() && !g.node.stoppedAsDependent(r.name) {
		return true
	}
	return r.stuckBehind == "" && g.node.stoppedAsDependent(r.name) && canGoOnWithCurrent(g.rules, r)
}

// daemonMustStop reports whether a driver daemon is stopping, or is in the way of another rule's change.
// Either happens only within a disruption.
func (g gatekeeper) daemonMustStop(r *ruleState) bool {
	if !r.progress.Daemon || len(r.pods) == 0 {
		return false
	}
	changing := g.rules.filter(func(other *ruleState) bool {
		return other != r && (g.node.disrupts(other) || other.beingRemoved())
	})
	return !r.progress.Running() || (r.needsSlot && slices.Contains(g.rules.dependentsOf(changing), r))
}

// canGoOnWithCurrent reports whether the revision that the node has is proven, and all that its pod waits for stays on the node.
func canGoOnWithCurrent(rules ruleList, r *ruleState) bool {
	leaves := func(name string) bool { return rules.named(name) == nil || !rules.named(name).staysOnNode() }
	return r.current != nil && !r.progress.Unproven && !slices.ContainsFunc(r.current.StartsAfter, leaves)
}

// markStuck finds the rules that wait for one which a hold or a skip keeps from becoming ready.
func markStuck(node *snapshot, rules ruleList) {
	cannotBecomeReady := func(name string) bool {
		dependency := rules.named(name)
		if dependency == nil || !dependency.staysOnNode() || dependency.stuckBehind != "" {
			return true
		}
		return dependency.hold != nil && !node.committed.covers(name) && dependency.reports.Apply.Outcome == protocol.NeedsSlot
	}
	for _, r := range rules {
		if r.intent != intentRun || r.ready() {
			continue
		}
		dependencies := rules.dependenciesOf(r)
		if i := slices.IndexFunc(dependencies, cannotBecomeReady); i >= 0 {
			r.stuckBehind = dependencies[i]
		}
	}
}
