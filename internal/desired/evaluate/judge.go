package evaluate

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hwrules/hwrules/internal/config/expr"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/resolve"
	"github.com/hwrules/hwrules/pkg/label"
)

// Evaluator applies one set of documents to nodes. It is not safe for concurrent use.
type Evaluator struct {
	set   *ruleset.Set
	index map[string]int
	// resolvers and modeNames run parallel to the set's rules.
	resolvers []*resolve.Resolver
	modeNames [][]string
	// groups hold indexes of rules, best first.
	groups map[string][]int
}

// New prepares a set for judging many nodes.
func New(set *ruleset.Set) *Evaluator {
	j := &Evaluator{set: set, index: map[string]int{}, groups: map[string][]int{}}
	for i, r := range set.Rules {
		j.index[r.Name] = i
		j.resolvers = append(j.resolvers, resolve.New(r))
		j.modeNames = append(j.modeNames, slices.Sorted(maps.Keys(r.Spec.Mode)))
		if r.Spec.Group != "" {
			j.groups[r.Spec.Group] = append(j.groups[r.Spec.Group], i)
		}
	}
	for _, members := range j.groups {
		slices.SortFunc(members, func(a, b int) int {
			first, second := set.Rules[a], set.Rules[b]
			return cmp.Or(cmp.Compare(second.Spec.Priority, first.Spec.Priority), cmp.Compare(first.Name, second.Name))
		})
	}
	return j
}

// Index returns where a rule's verdict is among the Verdicts.
func (j *Evaluator) Index(rule string) (i int, inForce bool) {
	i, inForce = j.index[rule]
	return i, inForce
}

// Facts returns what CEL sees of a node.
func Facts(node *corev1.Node) *expr.Node {
	info := &node.Status.NodeInfo
	return &expr.Node{
		Name: node.Name, Labels: node.Labels, Annotations: node.Annotations,
		Kernel: info.KernelVersion, Arch: info.Architecture, OSImage: info.OSImage,
	}
}

// Pools returns every pool that selects the node.
func (j *Evaluator) Pools(node *corev1.Node) []*ruleset.Pool {
	var pools []*ruleset.Pool
	for _, pool := range j.set.Pools {
		if pool.Selector.Matches(labels.Set(node.Labels)) {
			pools = append(pools, pool)
		}
	}
	return pools
}

// Node judges every rule on a node.
func (j *Evaluator) Node(node *corev1.Node) *Evaluation {
	facts := Facts(node)
	result := &Evaluation{Verdicts: make([]Verdict, len(j.set.Rules)), Pools: j.Pools(node)}
	for _, mode := range j.set.Modes {
		result.Modes = append(result.Modes, chooseMode(mode, facts))
	}
	skipAll := firstTrue(facts, label.Skip)
	for i, r := range j.set.Rules {
		verdict := &result.Verdicts[i]
		verdict.Rule, verdict.SkippedBy = r, skipAll
		verdict.Reason, verdict.Detail = j.match(i, facts, result)
		for _, name := range j.modeNames[i] {
			verdict.SkippedBy = cmp.Or(verdict.SkippedBy, result.Mode(name).SkippedBy)
		}
		verdict.SkippedBy = cmp.Or(verdict.SkippedBy, firstTrue(facts, label.SkipPrefix+r.Name))
	}
	for _, members := range j.groups {
		settleGroup(members, result.Verdicts)
	}
	for i := range result.Verdicts {
		if verdict := &result.Verdicts[i]; verdict.Reason == Matches {
			j.findNeeds(verdict, result.Verdicts)
			j.resolve(i, facts, result.Verdicts)
		}
	}
	return result
}

// match lets a definite no win over an error, as && does in CEL.
func (j *Evaluator) match(i int, node *expr.Node, result *Evaluation) (Reason, string) {
	r := j.set.Rules[i]
	if r.Selector != nil && !r.Selector.Matches(labels.Set(node.Labels)) {
		return SelectorFalse, ""
	}
	reason, detail := Matches, ""
	if r.When != nil {
		switch matches, err := r.When.Eval(node); {
		case err != nil:
			reason, detail = CELError, "when: "+err.Error()
		case !matches:
			return WhenFalse, ""
		}
	}
	for _, name := range j.modeNames[i] {
		switch mode := result.Mode(name); {
		case mode.Err != nil:
			reason, detail = CELError, mode.Err.Error()
		case !slices.Contains(r.Spec.Mode[name], mode.Value):
			return OtherMode, name
		}
	}
	if r.Pool != "" && len(result.Pools) > 1 {
		return Unresolved, "the node is in several pools, so no rdmaMode is applied; make their selectors exclusive"
	}
	return reason, detail
}

// settleGroup lets a skipped rule win too: a runner-up would change a host that is to be left as it is.
func settleGroup(members []int, verdicts []Verdict) {
	var best *Verdict
	for _, i := range members {
		switch verdict := &verdicts[i]; {
		case verdict.Reason != Matches && !verdict.Undecided():
		case best == nil:
			best = verdict
		case best.Undecided():
			verdict.Reason, verdict.Detail = DependsOnUndecided, best.Rule.Name
		default:
			verdict.Reason, verdict.Detail = Outranked, best.Rule.Name
			verdict.SkippedBy = cmp.Or(verdict.SkippedBy, best.SkippedBy)
		}
	}
}
