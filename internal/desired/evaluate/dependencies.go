package evaluate

import (
	"cmp"
	"slices"

	"github.com/hwrules/hwrules/internal/config/expr"
)

// checkDependencies applies requires and after to a matching rule. The verdicts of the rules that they name are final.
func (e *Evaluator) checkDependencies(verdict *Verdict, verdicts []Verdict) {
	var undecided string
	for n, alternatives := range verdict.Rule.Requires {
		switch need := e.firstCandidate(alternatives, verdicts); {
		case need == nil:
			verdict.Reason, verdict.Detail, verdict.Needs = RequirementUnmet, verdict.Rule.Spec.Requires[n], nil
			// If a required rule is skipped, skip this one too: it may still be using what that rule left on the host.
			for _, name := range alternatives {
				verdict.SkippedBy = cmp.Or(verdict.SkippedBy, verdicts[e.index[name]].SkippedBy)
			}
			return
		case need.Undecided():
			undecided = need.Rule.Name
			verdict.SkippedBy = cmp.Or(verdict.SkippedBy, need.SkippedBy)
		default:
			verdict.Needs = append(verdict.Needs, need.Rule.Name)
			verdict.SkippedBy = cmp.Or(verdict.SkippedBy, need.SkippedBy)
		}
	}
	for _, name := range verdict.Rule.After {
		switch other := &verdicts[e.index[name]]; {
		case other.Applies():
			verdict.Needs = append(verdict.Needs, name)
		case other.Undecided() && other.SkippedBy == "":
			undecided = name
		}
	}
	if undecided != "" {
		verdict.Reason, verdict.Detail = DependsOnUndecided, undecided
	}
}

// firstCandidate returns the verdict of the first named rule that matches or is undecided, or nil.
func (e *Evaluator) firstCandidate(names []string, verdicts []Verdict) *Verdict {
	for _, name := range names {
		if verdict := &verdicts[e.index[name]]; verdict.Reason == Matches || verdict.Undecided() {
			return verdict
		}
	}
	return nil
}

// resolveRevision sets the Revision of rule i, which matches, or marks the rule Unresolved.
func (e *Evaluator) resolveRevision(i int, node *expr.Node, verdicts []Verdict) {
	verdict := &verdicts[i]
	// Only a rule that changes the host writes a record that a pod can wait for.
	// For any other dependency, wait for what that dependency itself waits for.
	var startsAfter []string
	for _, name := range verdict.Needs {
		if need := verdicts[e.index[name]].Revision; need.HostState != "" {
			startsAfter = append(startsAfter, name)
		} else {
			startsAfter = append(startsAfter, need.StartsAfter...)
		}
	}
	slices.Sort(startsAfter)

	rev, err := e.resolvers[i].On(node, slices.Compact(startsAfter))
	if err != nil {
		verdict.Reason, verdict.Detail = Unresolved, err.Error()
		return
	}
	verdict.Revision = rev
}
