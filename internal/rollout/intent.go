package rollout

import (
	"cmp"

	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// intent is what is to become of a rule on the node.
type intent uint8

const (
	// intentRun runs the desired revision. For a held rule, that is the one which the node already has.
	intentRun intent = iota
	// intentRemove removes the pod, and undoes what the rule says to undo.
	intentRemove
	// intentSkip removes the pod, but remembers the host state for when the skip ends.
	intentSkip
	// intentOrphan removes the pod of a deleted rule, and leaves the host as it is.
	intentOrphan
	// intentHold changes nothing: the rule is held, and has no revision to run.
	intentHold
)

// chooseIntents is phase 2. It decides where each rule should end up, whatever the budgets allow just now.
func chooseIntents(node *snapshot) ruleList {
	rules := make(ruleList, len(node.rules))
	for i, observed := range node.rules {
		rules[i] = &ruleState{observedRule: observed}
	}
	for _, r := range rules {
		r.heldUnder = kernelWhenHeld(node, rules, r)
		r.intent, r.desired, r.hold = chooseIntent(node, rules, r)
	}
	// A rule that nothing in this plan would let start is set aside, so that no slot is kept waiting for it.
	for _, r := range rules {
		if why := whyUnstartable(rules, r); why != nil {
			r.intent, r.desired, r.hold = intentHold, nil, why
		}
	}
	markStuck(node, rules)
	markNeedsSlot(node, rules)
	markWithoutDaemon(rules)
	return rules
}

// chooseIntent may look at the intents of the rule's dependencies, which are already chosen.
func chooseIntent(node *snapshot, rules ruleList, r *ruleState) (intent, *revision.Revision, *cause) {
	if r.rule == nil {
		if hold := cmp.Or(holdForLostDaemon(node, rules, r), node.stageHold(r.name)); hold != nil {
			return intentHold, nil, hold
		}
		return intentOrphan, nil, nil
	}
	if r.verdict.SkippedBy != "" {
		return intentSkip, nil, nil
	}
	// A kubelet can bring about every kind of hold, so none keeps a rule that is meant for trusted nodes alone.
	if hold := whyHeld(node, rules, r); hold != nil && !r.verdict.Untrusted {
		held, desired := intentWhileHeld(node, r)
		return held, desired, hold
	}
	if hold := whyLingers(node, rules, r); hold != nil {
		return intentRun, r.current, hold
	}
	if r.verdict.Revision == nil {
		return intentRemove, nil, nil
	}
	return intentRun, r.verdict.Revision, nil
}

func intentWhileHeld(node *snapshot, r *ruleState) (intent, *revision.Revision) {
	keep := r.current
	// A disruption that is past its drain goes on to its target, because a half-changed host must not be held as it is.
	if node.committed.covers(r.name) && node.tainted {
		target := node.committed.target(r.name)
		if target == "" {
			return intentRemove, nil
		}
		keep = node.knownRevision(r.name, target)
	}
	switch {
	case keep != nil:
		return intentRun, keep
	case r.verdict.Revision != nil && r.verdict.Revision.ID == r.progress.Revision:
		return intentRun, r.verdict.Revision
	// With nothing to keep and nothing to start, there is nothing to report either.
	case r.progress.Revision == "" && r.verdict.Reason != evaluate.Matches && !r.verdict.Undecided():
		return intentRemove, nil
	}
	return intentHold, nil
}

// whyUnstartable names what keeps a rule from ever starting, until a person changes something.
func whyUnstartable(rules ruleList, r *ruleState) *cause {
	if r.intent != intentRun || r.progress.Running() {
		return nil
	}
	for _, outgoing := range rules {
		why := whyStays(outgoing, r)
		if why != "" && r.replaces(outgoing) && mutuallyExclusive(r, outgoing) {
			return new(because(state.Predecessor, "%s must leave first, but stays: %s", outgoing.name, why))
		}
	}
	for _, name := range rules.dependenciesOf(r) {
		if dependency := rules.named(name); dependency == nil || !dependency.staysOnNode() {
			return new(because(state.Dependency, "it needs %s, which does not run here", name))
		}
	}
	return nil
}

// whyStays says why a rule will not make way for another, or gives "".
func whyStays(outgoing, incoming *ruleState) string {
	switch {
	case outgoing.intent == intentSkip && outgoing.undoable():
		return skipped(outgoing).message
	case outgoing.hold != nil && outgoing.rule != nil && outgoing.staysOnNode() && outgoing.verdict.Reason != evaluate.Matches && incoming.verdict.Reason == evaluate.Matches:
		return outgoing.hold.message
	}
	return ""
}

// staysOnNode reports whether the rule runs, or will once any disruption is over.
func (r *ruleState) staysOnNode() bool {
	return r.intent == intentRun || (r.intent == intentHold && r.progress.Running())
}
