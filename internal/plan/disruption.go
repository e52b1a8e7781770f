package plan

import (
	"slices"

	"github.com/hwrules/hwrules/internal/host"
	"github.com/hwrules/hwrules/internal/judge"
	"github.com/hwrules/hwrules/pkg/rule"
)

// markDisruptive finds the items whose next move needs a slot.
func (r *round) markDisruptive() {
	for _, it := range r.items {
		it.disruptive = r.changesHost(it)
	}
	r.markHandovers()

	// What an item does reaches those that depend on it.
	var stops []*item
	for _, it := range r.items {
		for _, dependency := range stops {
			if !it.dependsOn(dependency) {
				continue
			}
			// A rule that leaves only because its requirement does serves on until that has its slot.
			follows := it.aim == aimLeave && it.verdict.Reason == judge.RequirementUnmet && dependency.disruptive && it.entry.Running()
			it.disruptive = it.disruptive || follows || r.daemonRuns(it)
			stops = append(stops, it)
			break
		}
		if it.disruptive || (it.departing() && it.present()) || it.needsUndo() || r.committedTo(it) {
			stops = append(stops, it)
		}
	}
}

// committedTo reports whether a change under way will stop the item, or has.
func (r *round) committedTo(it *item) bool {
	if change := r.before.Change; change != nil && change.Committed {
		_, targeted := change.Targets[it.name]
		return targeted
	}
	return false
}

func (r *round) changesHost(it *item) bool {
	if it.held() {
		return false
	}
	if r.daemonRuns(it) && (!it.current() || it.seen.drift.Outcome != "") {
		return true
	}
	if it.current() {
		return it.seen.apply.Outcome == host.NeedsSlot && len(r.incumbents(it.seen.apply.Holders)) == 0
	}
	replaces := it.aim == aimRun && it.want.HostState != "" && it.want.HostState != it.entry.HostState
	return r.applied(it) && (replaces || it.needsUndo())
}

// applied reports whether the rule has changed the host in this boot.
func (r *round) applied(it *item) bool {
	return it.entry.HostState != "" && it.entry.AppliedIn != "" && it.entry.AppliedIn == r.boot
}

// daemonRuns is false only when a driver daemon is known not to have started, since stopping one changes the host.
func (r *round) daemonRuns(it *item) bool {
	if !it.entry.Daemon || !it.entry.Running() {
		return false
	}
	if it.has != nil && it.has.Driver.Kernel != "" && it.has.Driver.Kernel != r.Node.Status.NodeInfo.KernelVersion {
		return false
	}
	return it.seen.apply.Outcome == "" || it.seen.apply.Outcome == host.Done
}

// incumbents keeps those of the rules whose claims on the host still count.
func (r *round) incumbents(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		holder := r.item(name)
		return holder == nil || !holder.claimsHost()
	})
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

// drain is the rule's policy. vfio that an edit has removed from the rule is still drained for as vfio.
func (it *item) drain() rule.Drain {
	switch {
	case it.rule == nil:
		return rule.DrainDeviceUsers
	case it.entry.VFIO && it.rule.Spec.Rollout.Drain == "":
		return rule.DrainAll
	}
	return it.rule.Drain
}
