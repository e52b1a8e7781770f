package evaluate

import (
	"cmp"
	"slices"

	"github.com/hwrules/hwrules/internal/config/expr"
)

// findNeeds settles requires and after for a matching rule. Its dependencies are already judged.
func (j *Evaluator) findNeeds(verdict *Verdict, verdicts []Verdict) {
	var undecided string
	for n, alternatives := range verdict.Rule.Requires {
		switch need := j.firstCandidate(alternatives, verdicts); {
		case need == nil:
			verdict.Reason, verdict.Detail, verdict.Needs = RequirementUnmet, verdict.Rule.Spec.Requires[n], nil
			// What a skipped rule has left on the host may still be in this one's use.
			for _, name := range alternatives {
				verdict.SkippedBy = cmp.Or(verdict.SkippedBy, verdicts[j.index[name]].SkippedBy)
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
		switch other := &verdicts[j.index[name]]; {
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

// firstCandidate returns the one of the rules that matches, or might.
func (j *Evaluator) firstCandidate(names []string, verdicts []Verdict) *Verdict {
	for _, name := range names {
		if verdict := &verdicts[j.index[name]]; verdict.Reason == Matches || verdict.Undecided() {
			return verdict
		}
	}
	return nil
}

func (j *Evaluator) resolve(i int, node *expr.Node, verdicts []Verdict) {
	verdict := &verdicts[i]
	if verdict.Reason != Matches {
		return
	}
	// Only a rule with host state leaves a record to wait on, so look through the others to theirs.
	var waitFor []string
	for _, name := range verdict.Needs {
		if need := verdicts[j.index[name]].Revision; need.HostState != "" {
			waitFor = append(waitFor, name)
		} else {
			waitFor = append(waitFor, need.WaitFor...)
		}
	}
	slices.Sort(waitFor)

	var err error
	if verdict.Revision, err = j.resolvers[i].On(node, slices.Compact(waitFor)); err != nil {
		verdict.Reason, verdict.Detail = Unresolved, err.Error()
	}
}
