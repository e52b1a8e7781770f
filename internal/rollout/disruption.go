package rollout

import (
	"slices"

	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/node/protocol"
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
			follows := it.aim == aimLeave && it.verdict.Reason == evaluate.RequirementUnmet && dependency.disruptive && it.entry.Running()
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
		return it.seen.apply.Outcome == protocol.NeedsSlot && len(r.incumbents(it.seen.apply.Holders)) == 0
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
	return it.seen.apply.Outcome == "" || it.seen.apply.Outcome == protocol.Done
}

// incumbents keeps those of the rules whose claims on the host still count.
func (r *round) incumbents(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		holder := r.item(name)
		return holder == nil || !holder.claimsHost()
	})
}
