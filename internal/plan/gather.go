package plan

import (
	"maps"
	"slices"

	"github.com/hwrules/hwrules/internal/host"
	"github.com/hwrules/hwrules/internal/judge"
	"github.com/hwrules/hwrules/internal/render"
	"github.com/hwrules/hwrules/internal/state"
)

// gather makes an item of every rule that the node has or should have.
func (r *round) gather() {
	entries := r.entries()
	for i := range r.judgement.Verdicts {
		verdict := &r.judgement.Verdicts[i]
		entry, known := entries[verdict.Rule.Name]
		if known || verdict.Reason == judge.Matches || verdict.Undecided() {
			r.items = append(r.items, &item{name: verdict.Rule.Name, rule: verdict.Rule, verdict: verdict, entry: entry})
			delete(entries, verdict.Rule.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		r.items = append(r.items, &item{name: name, entry: entries[name]})
	}

	for _, it := range r.items {
		it.has = r.knownRevision(it.name, it.entry.Revision)
		it.entry.Kernel = r.heldKernel(it)
		r.setAim(it)
		if it.want != nil && it.want.ID == it.entry.Revision {
			it.has = it.want
		}
		for _, pod := range r.Generated {
			if pod.Labels[render.RuleLabel] == it.name && pod.Labels[render.RevisionLabel] != "" {
				it.pods = append(it.pods, pod)
			}
		}
		it.seen = sight(it.pods, it.entry, r.boot)
		it.entry.Ready = it.seen.ready
		it.entry.Unproven = it.entry.Unproven && !it.seen.ready
		if it.seen.apply.Outcome == host.Done {
			it.entry.AppliedIn = r.boot
		}
	}
	r.waitForStayers()
}

// entries returns what the node is known to have. Labels stand in for an annotation that was lost.
func (r *round) entries() map[string]state.Rule {
	entries := make(map[string]state.Rule, len(r.before.Rules))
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
	if it.entry.Revision == "" && it.want == nil && it.verdict.Reason != judge.Matches && !it.verdict.Undecided() {
		it.aim = aimLeave
	}
}
