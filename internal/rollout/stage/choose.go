package stage

import (
	"cmp"
	"slices"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/rule"
)

// Node is what decides which versions a node of a waiting pool gets.
type Node struct {
	State state.Node
	// Kernel has the architecture too.
	Kernel string
	// Newcomer means that it had nothing to keep, and Rescanned that its labels follow the Devices in force.
	Newcomer, Rescanned bool
	// Earlier is the verdicts of the Lag's Set, and Latest those of the documents in force.
	Earlier, Latest *evaluate.Evaluation
	// Runnable returns a revision if it has a DaemonSet and suits the node's kernel, and otherwise nil.
	Runnable func(rule, id string) *revision.Revision
}

// Choice is what a node should have while edits wait for its pool.
type Choice struct {
	*evaluate.Evaluation
	// Kept says, by rule, why the node keeps what it has, whatever the verdict.
	Kept map[string]state.Status
}

// Choose gives a node its pool's editions, unless it already runs what the files name, or there is doubt.
func (l Lag) Choose(node Node) Choice {
	choice := Choice{Evaluation: node.Earlier, Kept: map[string]state.Status{}}
	doubts := map[string]state.Status{}
	if !node.Rescanned {
		for _, name := range l.Rescans {
			doubts[name] = state.NewStatus(state.NotScanned, "the node keeps what it has until hwrules-source has scanned it with the edited Devices")
		}
	}
	for name, why := range l.Doubts {
		doubts[name] = state.NewStatus(state.EarlierPool, "the node keeps what it has until the edit is promoted, because "+why)
	}
	for _, train := range l.Trains {
		differing := slices.DeleteFunc(slices.Clone(train.Rules), func(name string) bool { return revisionIn(node.Earlier, name) == revisionIn(node.Latest, name) })
		if !slices.ContainsFunc(differing, node.runsLatest) {
			continue
		}
		choice.Evaluation = withTrain(choice.Evaluation, node.Latest, train)
		for _, name := range differing {
			doubts[name] = state.NewStatus(state.EarlierPool, "the node already has a part of the edit, and gets the rest once that is promoted")
		}
	}
	for name, why := range doubts {
		if !node.hasWhatItShould(choice.Evaluation, name) && !l.giveStandIn(node, choice.Evaluation, name) {
			choice.Kept[name] = why
		}
	}
	return choice
}

func revisionIn(evaluation *evaluate.Evaluation, rule string) string {
	if verdict := evaluation.Verdict(rule); verdict != nil && verdict.Revision != nil {
		return verdict.Revision.ID
	}
	return ""
}

// headsFor returns the revision that the node has a slot for, or else the one that it has. Its pods may already be evicted for the first.
func (n Node) headsFor(rule string) string {
	if n.State.Disruption == nil {
		return n.State.Rules[rule].Revision
	}
	return cmp.Or(n.State.Disruption.Targets[rule], n.State.Rules[rule].Revision)
}

// runsLatest is false for a node on which that revision has never worked, once it has failed or the node has begun to leave it.
func (n Node) runsLatest(rule string) bool {
	progress, latest := n.State.Rules[rule], revisionIn(n.Latest, rule)
	if latest == "" || progress.Revision != latest {
		return latest != "" && n.headsFor(rule) == latest
	}
	return !progress.Unproven || (progress.CountedPhase() != state.Failed && n.headsFor(rule) == latest)
}

// hasWhatItShould is also true if an error holds the rule anyway, since that says more.
func (n Node) hasWhatItShould(evaluation *evaluate.Evaluation, rule string) bool {
	progress, wanted := n.State.Rules[rule], revisionIn(evaluation, rule)
	if verdict := evaluation.Verdict(rule); verdict != nil && verdict.Undecided() {
		return true
	}
	stoppedForNow := n.State.Disruption != nil && slices.Contains(n.State.Disruption.Dependents, rule)
	return n.headsFor(rule) == wanted || (wanted == "" && !progress.Running() && !stoppedForNow)
}

// giveStandIn reports whether a node has nothing to keep of a rule, and can have what its pool runs. It puts that in the verdict.
// An older node that never had the rule does keep something: the edit may be just why the rule matches there.
func (l Lag) giveStandIn(node Node, evaluation *evaluate.Evaluation, rule string) bool {
	had, verdict := node.State.Rules[rule].Revision, evaluation.Verdict(rule)
	if verdict == nil || verdict.Revision == nil || (had == "" && !node.Newcomer) || node.Runnable(rule, had) != nil {
		return false
	}
	revisions, unknown := l.Revisions[rule]
	if !unknown {
		return verdict.Rule == l.Set.Rule(rule)
	}
	if slices.Contains(revisions, KernelRevision{node.Kernel, verdict.Revision.ID}) {
		return true
	}
	for _, running := range revisions {
		if rev := node.Runnable(rule, running.Revision); rev != nil && running.Kernel == node.Kernel {
			verdict.Revision = rev
			return true
		}
	}
	return false
}

// withTrain returns an evaluation with the verdicts and modes of a train taken from the latest. Dependencies still come first.
func withTrain(evaluation, latest *evaluate.Evaluation, train Train) *evaluate.Evaluation {
	hasRule := func(v evaluate.Verdict) bool { return slices.Contains(train.Rules, v.Rule.Name) }
	hasMode := func(m evaluate.Mode) bool {
		return slices.Contains(train.Edits, ruleset.ID{Kind: rule.WorkloadModeKind, Name: m.Name})
	}
	return &evaluate.Evaluation{
		Pools: evaluation.Pools, Verdicts: replaced(evaluation.Verdicts, latest.Verdicts, hasRule), Modes: replaced(evaluation.Modes, latest.Modes, hasMode),
	}
}

func replaced[T any](items, from []T, chosen func(T) bool) []T {
	return append(slices.DeleteFunc(slices.Clone(items), chosen), slices.DeleteFunc(slices.Clone(from), func(item T) bool { return !chosen(item) })...)
}
