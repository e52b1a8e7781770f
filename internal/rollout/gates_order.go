package rollout

import (
	"slices"

	"github.com/hwrules/hwrules/internal/rollout/state"
)

// predecessorsHaveLeft keeps a rule from starting beside one that it replaces.
func predecessorsHaveLeft(g gatekeeper, req request) *denial {
	for _, incoming := range req.rules {
		outgoing := g.rules.find(func(r *ruleState) bool { return r.intent != intentRun && r.needsCleanup() && incoming.replaces(r) })
		if outgoing != nil && !incoming.progress.Running() {
			return deny(state.Predecessor, "%s must leave first", outgoing.name)
		}
	}
	return nil
}

func dependenciesAreReady(g gatekeeper, req request) *denial {
	for _, r := range req.rules {
		for _, name := range g.rules.dependenciesOf(r) {
			if dependency := g.rules.named(name); dependency == nil || !dependency.ready() || dependency.mustStop {
				return deny(state.Dependency, "it needs %s, which is not ready", name)
			}
		}
	}
	return nil
}

// dependenciesCanBecomeReady keeps a node from being drained only to wait, with its slot, for a dependency that is stuck.
// A dependency that itself waits for the disruption is not stuck, and waiting for it here would be a deadlock.
func dependenciesCanBecomeReady(g gatekeeper, _ request) *denial {
	waitsForDisruption := map[string]bool{}
	isStuck := func(name string) bool { return !g.rules.named(name).ready() && !waitsForDisruption[name] }
	for _, r := range g.rules {
		if r.intent != intentRun {
			waitsForDisruption[r.name] = r.needsSlot || (r.beingRemoved() && r.needsCleanup())
			continue
		}
		stuck := slices.IndexFunc(r.verdict.Needs, isStuck)
		if stuck < 0 {
			waitsForDisruption[r.name] = r.needsSlot || unblockedByDisruption(g.rules, r, waitsForDisruption)
		} else if r.needsSlot {
			return deny(state.Dependency, "%s needs %s, which is not ready", r.name, r.verdict.Needs[stuck])
		}
	}
	return nil
}

// unblockedByDisruption reports whether a rule that needs no slot is waiting for something that the disruption will bring about.
func unblockedByDisruption(rules ruleList, r *ruleState, waitsForDisruption map[string]bool) bool {
	if conflicts := rules.conflictsOf(r); len(conflicts) > 0 {
		return !slices.ContainsFunc(conflicts, func(name string) bool { return rules.named(name).keepsItsHolding() })
	}
	return rules.any(func(other *ruleState) bool {
		waitsForOther := r.dependsOn(other) && waitsForDisruption[other.name]
		if r.progress.Running() {
			// A rule that leaves without a slot has this one stop at once, which a daemon further up may hold up until the disruption.
			return waitsForOther && (!other.ready() || (other.beingRemoved() && !other.needsSlot))
		}
		return waitsForOther || (other.needsCleanup() && r.replaces(other))
	})
}

// keepsItsHolding reports whether the rule will want the same of the host after the disruption as it does now.
func (r *ruleState) keepsItsHolding() bool {
	return r.intent != intentRemove && r.intent != intentOrphan && (!r.needsSlot || r.upToDate())
}
