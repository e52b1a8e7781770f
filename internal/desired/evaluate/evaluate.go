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
	// These three have one item for each of the set's rules, in the same order.
	placements []placement
	resolvers  []*resolve.Resolver
	modeNames  [][]string
	// groups holds the indexes of each group's rules, highest priority first.
	groups map[string][]int
	// extraLabels are the keys that Devices list under labels.
	extraLabels map[string]bool
}

// New prepares a set for evaluation on many nodes.
func New(set *ruleset.Set) *Evaluator {
	e := &Evaluator{set: set, index: map[string]int{}, groups: map[string][]int{}, extraLabels: extraLabelsOf(set)}
	for i, r := range set.Rules {
		e.index[r.Name] = i
		e.placements = append(e.placements, placementOf(r))
		e.resolvers = append(e.resolvers, resolve.New(r))
		e.modeNames = append(e.modeNames, slices.Sorted(maps.Keys(r.Spec.Mode)))
		if r.Spec.Group != "" {
			e.groups[r.Spec.Group] = append(e.groups[r.Spec.Group], i)
		}
	}
	for _, members := range e.groups {
		slices.SortFunc(members, func(a, b int) int {
			first, second := set.Rules[a], set.Rules[b]
			return cmp.Or(cmp.Compare(second.Spec.Priority, first.Spec.Priority), cmp.Compare(first.Name, second.Name))
		})
	}
	return e
}

// Index returns where a rule's verdict is among the Verdicts.
func (e *Evaluator) Index(rule string) (i int, inForce bool) {
	i, inForce = e.index[rule]
	return i, inForce
}

// Facts returns what CEL sees of a node.
func Facts(node *corev1.Node) *expr.Node {
	info := &node.Status.NodeInfo
	return &expr.Node{
		Name: node.Name, Labels: node.Labels, Annotations: node.Annotations,
		Kernel: info.KernelVersion, Arch: info.Architecture, OSImage: info.OSImage, Conditions: Conditions(node),
	}
}

// Pools returns every pool that selects the node.
func (e *Evaluator) Pools(node *corev1.Node) []*ruleset.Pool {
	var pools []*ruleset.Pool
	for _, pool := range e.set.Pools {
		if pool.Selector.Matches(labels.Set(node.Labels)) {
			pools = append(pools, pool)
		}
	}
	return pools
}

// Node evaluates every rule on a node.
func (e *Evaluator) Node(node *corev1.Node) *Evaluation { return e.NodeWithHistory(node, History{}) }

// History is what a verdict depends on that a node's labels do not show.
type History struct {
	// PendingModes are the modes that the node has chosen but is not labelled with yet. A mistyped mode label falls back on them.
	PendingModes map[string]string
	// PassedOver names the distinct rules that are not for this node's devices.
	PassedOver []string
}

// NodeWithHistory is like Node.
func (e *Evaluator) NodeWithHistory(node *corev1.Node, history History) *Evaluation {
	result := e.evaluate(node, Facts(node), history)
	if node.Labels[label.Scanned] != "true" {
		e.markAwaitsScan(node, history, result)
	}
	e.markLostDevices(node, result)
	return result
}

func (e *Evaluator) evaluate(node *corev1.Node, facts *expr.Node, history History) *Evaluation {
	result := &Evaluation{Pools: e.Pools(node)}
	for _, mode := range e.set.Modes {
		last := cmp.Or(node.Labels[label.ModePrefix+mode.Name], history.PendingModes[mode.Name])
		result.Modes = append(result.Modes, chooseMode(mode, facts, last))
	}

	// First, each rule by itself.
	verdicts := make([]Verdict, len(e.set.Rules))
	for i, r := range e.set.Rules {
		reason, detail := e.match(i, facts, result)
		if reason == Matches || reason.undecided() {
			if slices.ContainsFunc(e.placements[i].keys, facts.AwaitsLabel) {
				reason, detail = Unresolved, awaitsLabel
			} else if why := e.placements[i].whyNot(node); why != "" {
				reason, detail = CannotRun, why
			}
		}
		if reason == Matches && slices.Contains(history.PassedOver, r.Name) {
			reason = NotTheFirst
		}
		verdicts[i] = Verdict{Rule: r, Reason: reason, Detail: detail, SkippedBy: e.skipLabel(i, facts, result)}
		verdicts[i].Untrusted = reason == SelectorFalse && failsTrustedLabel(r.Selector, node)
	}

	// Then what rules mean for each other. The set lists each rule after its dependencies.
	for _, members := range e.groups {
		chooseGroupWinner(members, verdicts)
	}
	for i := range verdicts {
		if verdicts[i].Reason == Matches {
			e.checkDependencies(&verdicts[i], verdicts)
		}
		if verdicts[i].Reason == Matches {
			e.resolveRevision(i, facts, verdicts)
		}
	}
	result.Verdicts = verdicts
	return result
}

// skipLabel returns the label that skips rule i on the node, or "": the one for all rules, a mode's, or the rule's own.
func (e *Evaluator) skipLabel(i int, node *expr.Node, result *Evaluation) string {
	if node.Labels[label.Skip] == "true" {
		return label.Skip
	}
	for _, name := range e.modeNames[i] {
		if key := result.Mode(name).SkippedBy; key != "" {
			return key
		}
	}
	return firstTrue(node, label.SkipPrefix+e.set.Rules[i].Name)
}

// match tests rule i's nodeSelector, when and mode. If one is false and another fails with an error,
// the rule does not match and the error is dropped, as with && in CEL.
func (e *Evaluator) match(i int, node *expr.Node, result *Evaluation) (Reason, string) {
	r := e.set.Rules[i]
	selects, awaits := selectsButFor(r.Selector, node.Labels, node.AwaitsLabel)
	if !selects {
		return SelectorFalse, ""
	}
	reason, detail := Matches, ""
	if awaits {
		reason, detail = Unresolved, awaitsLabel
	}
	if r.When != nil {
		switch matches, err := r.When.Eval(node); {
		case err != nil:
			reason, detail = CELError, "when: "+err.Error()
		case !matches:
			return WhenFalse, ""
		}
	}
	for _, name := range e.modeNames[i] {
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

// chooseGroupWinner leaves only the first member that matches, or might. A skipped rule can win too,
// because otherwise the runner-up would change a host that is meant to be left as it is.
func chooseGroupWinner(members []int, verdicts []Verdict) {
	var best *Verdict
	for _, i := range members {
		switch verdict := &verdicts[i]; {
		case verdict.Reason == NotTheFirst && best != nil:
			// The winner may be the very Rule that its device waits for.
			verdict.Reason, verdict.Detail = Outranked, best.Rule.Name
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
