package rollout

import (
	"slices"

	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/rule"
)

// stayerWait names a rule that the arriver is to replace, but that will not leave.
func (r *round) stayerWait(arriver *item) (state.Status, bool) {
	for _, other := range r.items {
		if why := whyStays(other, arriver); why != "" && r.succeeds(arriver, other) && exclusive(&arriver.rule.Spec, &other.rule.Spec) {
			return waiting(state.Predecessor, "%s must leave first, but stays: %s", other.name, why), true
		}
	}
	return state.Status{}, false
}

// exclusive reports whether two rules can never both apply. A rule of both modes runs beside either's own.
func exclusive(a, b *rule.Spec) bool {
	for name, values := range a.Mode {
		if others := b.Mode[name]; others != nil && !slices.ContainsFunc(values, func(value string) bool { return slices.Contains(others, value) }) {
			return true
		}
	}
	return a.Group != "" && a.Group == b.Group
}

func whyStays(it, arriver *item) string {
	switch {
	case it.aim == aimSkip && it.undoable():
		return skipped(it).Message
	case it.keptByHold() && it.verdict.Reason != evaluate.Matches && arriver.verdict.Reason == evaluate.Matches:
		return it.hold.Message
	}
	return ""
}

// markHandovers puts a whole switch of mode, or of a group's winner, under one slot when part of it will need one.
// Otherwise every node would lose the old pods at once, and then queue without them.
func (r *round) markHandovers() {
	for _, leaver := range r.items {
		if leaver.aim != aimLeave || !leaver.present() {
			continue
		}
		for _, arriver := range r.items {
			if arriver.aim != aimRun || arriver.want.HostState == "" || arriver.entry.Running() || !r.succeeds(arriver, leaver) {
				continue
			}
			differs := r.applied(leaver) && leaver.entry.HostState != arriver.want.HostState
			if leaver.disruptive || differs || (arriver.want.VFIO != nil && leaver.entry.Running()) {
				leaver.disruptive, arriver.disruptive = true, true
			}
		}
	}
	for _, it := range r.items {
		if it.aim == aimLeave && it.entry.Running() && slices.ContainsFunc(r.items, func(other *item) bool {
			return other.disruptive && r.leavesModeOf(it, other)
		}) {
			it.disruptive = true
		}
	}
}

// succeeds reports whether a rule takes the place of another, and so may start only once that has left.
func (r *round) succeeds(arriver, leaver *item) bool {
	if arriver == leaver || leaver.rule == nil {
		return false
	}
	group := arriver.rule.Spec.Group
	return r.leavesModeOf(leaver, arriver) || (group != "" && group == leaver.rule.Spec.Group && leaver.entry.HostState != "")
}

// leavesModeOf reports whether the leaver belongs to a former value of a mode that the other names too.
func (r *round) leavesModeOf(leaver, other *item) bool {
	if leaver.rule == nil || other.rule == nil {
		return false
	}
	for name := range other.rule.Spec.Mode {
		if r.outOfMode(leaver, name) {
			return true
		}
	}
	return false
}

func (r *round) outOfMode(it *item, name string) bool {
	values, names := it.rule.Spec.Mode[name]
	mode := r.judgement.Mode(name)
	return names && mode.Err == nil && !slices.Contains(values, mode.Value)
}
