package rollout

import (
	"slices"

	"github.com/hwrules/hwrules/internal/rollout/state"
)

// shelveBlocked gives up, for now, on the rules that no step of hwrules' own would let start. So no slot waits for them.
func (r *round) shelveBlocked() {
	for _, it := range r.items {
		if it.aim != aimRun || it.entry.Running() {
			continue
		}
		wait, blocked := r.stayerWait(it)
		if !blocked {
			wait, blocked = r.absenteeWait(it)
		}
		if blocked {
			it.aim, it.want, it.hold = aimNothing, nil, wait
		}
	}
}

// absenteeWait names a rule that the item needs, but that is not going to run.
func (r *round) absenteeWait(it *item) (state.Status, bool) {
	for _, name := range r.needs(it) {
		if need := r.item(name); need == nil || (need.aim != aimRun && !need.keptByHold()) {
			return waiting(state.Dependency, "it needs %s, which does not run here", name), true
		}
	}
	return state.Status{}, false
}

// needWait names a rule that the change might wait for in vain, holding a slot on a drained node.
func (r *round) needWait() (state.Status, bool) {
	// These cannot get on until the node has its slot, so the slot must not wait for them.
	awaitsChange := map[string]bool{}
	stuck := func(name string) bool { return !r.item(name).entry.Ready && !awaitsChange[name] }
	for _, it := range r.items {
		if it.aim != aimRun {
			awaitsChange[it.name] = it.disruptive || (it.departing() && it.present())
			continue
		}
		switch i := slices.IndexFunc(it.verdict.Needs, stuck); {
		case i < 0:
			awaitsChange[it.name] = it.disruptive || r.heldUpByChange(it, awaitsChange)
		case it.disruptive:
			return waiting(state.Dependency, "%s needs %s, which is not ready", it.name, it.verdict.Needs[i]), true
		}
	}
	return state.Status{}, false
}

func (r *round) heldUpByChange(it *item, awaitsChange map[string]bool) bool {
	if holders := r.incumbents(it.seen.apply.Holders); len(holders) > 0 {
		return !slices.ContainsFunc(holders, func(name string) bool { return r.item(name).keepsClaim() })
	}
	return slices.ContainsFunc(r.items, func(other *item) bool {
		if it.entry.Running() {
			return it.dependsOn(other) && awaitsChange[other.name] && !other.entry.Ready
		}
		return it.dependsOn(other) && awaitsChange[other.name] || other.present() && r.succeeds(it, other)
	})
}

// keepsClaim reports whether the rule will want of the host, after the change, what it does now.
func (it *item) keepsClaim() bool {
	return it.aim != aimLeave && it.aim != aimForget && (!it.disruptive || it.current())
}

// needs names the rules that must be ready first. A held rule has no verdict to go by, so it goes by what the node has.
func (r *round) needs(it *item) []string {
	if !it.held() {
		return it.verdict.Needs
	}
	runs := func(name string) bool { return r.item(name) != nil && r.item(name).aim == aimRun }
	names := slices.DeleteFunc(slices.Clone(it.rule.After), func(name string) bool { return !runs(name) })
	for _, alternatives := range it.rule.Requires {
		names = append(names, alternatives[max(0, slices.IndexFunc(alternatives, runs))])
	}
	// The pod of the revision that it keeps waits for these, whether or not they still run.
	return append(names, it.want.WaitFor...)
}
