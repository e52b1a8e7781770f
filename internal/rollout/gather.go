package rollout

import (
	"maps"
	"slices"

	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// gather finds out what is to become of each rule, and what its pod shows.
func (r *round) gather() {
	r.makeItems()
	for _, pod := range r.ManagedPods {
		if it := r.item(pod.Labels[render.RuleLabel]); it != nil && pod.Labels[render.RevisionLabel] != "" {
			it.pods = append(it.pods, pod)
		}
	}
	for _, it := range r.items {
		it.has = r.knownRevision(it.name, it.entry.Revision)
		it.entry.Kernel = r.heldKernel(it)
		r.setAim(it)
		if it.want != nil && it.want.ID == it.entry.Revision {
			it.has = it.want
		}
		it.seen = r.sight(it)
		it.entry.Ready = it.seen.ready
		it.entry.Unproven = it.entry.Unproven && !it.seen.ready
		if it.seen.apply.Outcome == protocol.Done {
			it.entry.AppliedIn = r.boot
		}
	}
	r.shelveBlocked()
}

// makeItems makes one of every rule that the node has or should have, and last of those that are deleted.
func (r *round) makeItems() {
	entries := r.entries()
	has := make([]bool, len(r.judgement.Verdicts))
	var deleted []string
	for name := range entries {
		if i, inForce := r.planner.evaluator.Index(name); inForce {
			has[i] = true
		} else {
			deleted = append(deleted, name)
		}
	}
	for i := range r.judgement.Verdicts {
		if verdict := &r.judgement.Verdicts[i]; has[i] || verdict.Reason == evaluate.Matches || verdict.Undecided() {
			name := verdict.Rule.Name
			r.items = append(r.items, &item{name: name, rule: verdict.Rule, verdict: verdict, entry: entries[name]})
		}
	}
	slices.Sort(deleted)
	for _, name := range deleted {
		r.items = append(r.items, &item{name: name, entry: entries[name]})
	}
}

// entries returns what the node is known to have. Labels stand in for an annotation that was lost.
func (r *round) entries() map[string]state.Rule {
	if len(r.before.Rules) > 0 && r.before.Change == nil {
		return r.before.Rules
	}
	entries := map[string]state.Rule{}
	if len(r.before.Rules) == 0 {
		r.adopt(entries)
	}
	if r.before.Change != nil {
		for name := range r.before.Change.Targets {
			entries[name] = state.Rule{}
		}
	}
	maps.Copy(entries, r.before.Rules)
	return entries
}

func (r *round) adopt(entries map[string]state.Rule) {
	for name, id := range ruleLabels(r.Node) {
		if rev := r.knownRevision(name, id); rev != nil {
			var adopted item
			adopted.give(rev)
			entries[name] = adopted.entry
		}
	}
}

func (r *round) setAim(it *item) {
	if it.rule == nil {
		it.aim = aimForget
		return
	}
	if it.verdict.SkippedBy != "" {
		it.aim = aimSkip
		return
	}
	if it.hold = r.holdOn(it); !it.held() {
		if it.aim, it.want = aimLeave, it.verdict.Revision; it.want != nil {
			it.aim = aimRun
		}
		return
	}

	// A change that is past its drain goes on to what it was granted for: half changed is no state to hold.
	it.want = it.has
	if change := r.before.Change; change != nil && change.Committed {
		switch id, targeted := change.Targets[it.name]; {
		case targeted && id == "":
			it.aim, it.want = aimLeave, nil
			return
		case targeted:
			it.want = r.knownRevision(it.name, id)
		}
	}
	if it.want == nil && it.verdict.Revision != nil && it.verdict.Revision.ID == it.entry.Revision {
		it.want = it.verdict.Revision
	}
	if it.want == nil {
		it.aim = aimNothing
	}
	// With nothing to keep and nothing to start, there is nothing to report.
	if it.entry.Revision == "" && it.want == nil && it.verdict.Reason != evaluate.Matches && !it.verdict.Undecided() {
		it.aim = aimLeave
	}
}
