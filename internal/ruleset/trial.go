package ruleset

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/hwrules/hwrules/internal/expr"
)

// trial judges rules on a made-up node as package judge would, but counts what is in their way, which steers a search.
type trial struct {
	*question
	node  *expr.Node
	known map[*Rule]int
}

// obstacles is 0 for a rule that applies.
func (t *trial) obstacles(r *Rule) int {
	if n, ok := t.known[r]; ok {
		return n
	}
	n := t.mismatches(r)
	for _, rival := range t.groups[r.Spec.Group] {
		if t.spend(1); outranks(rival, r) && t.mismatches(rival) == 0 {
			n++
		}
	}
	for _, alternatives := range r.Requires {
		var each []int
		for _, name := range alternatives {
			each = append(each, t.obstacles(t.set.Rule(name)))
		}
		// The cap keeps rules that are required along many paths from overflowing the count.
		n += min(slices.Min(each), maxRequirements)
	}
	t.known[r] = n
	return n
}

// mismatches counts the parts of a rule's selector, when and mode that the node fails.
func (t *trial) mismatches(r *Rule) int {
	t.spend(labelWork)
	n := 0
	for _, requirement := range requirementsOf(r) {
		if t.spend(1); !requirement.Matches(labels.Set(t.node.Labels)) {
			n++
		}
	}
	if r.When != nil && !t.meets(r.When) {
		n++
	}
	for name, values := range r.Spec.Mode {
		if t.spend(len(t.set.Modes)); !slices.Contains(values, t.mode(t.set.Mode(name))) {
			n++
		}
	}
	return n
}

// mode is "" where choose would decide. The label can stand for any choice of its, so that is left unasked.
func (t *trial) mode(m *Mode) string {
	switch value := t.node.Labels[m.Label]; {
	case slices.Contains(m.Spec.Values, value):
		return value
	case m.Choose == nil:
		return m.Spec.Default
	}
	return ""
}

func (t *trial) meets(when *expr.Condition) bool {
	if t.spend(when.MostCost()); t.search.exhausted() {
		return false
	}
	matches, err := when.Eval(t.node)
	return matches && err == nil
}

func outranks(a, b *Rule) bool {
	return cmp.Or(cmp.Compare(b.Spec.Priority, a.Spec.Priority), cmp.Compare(a.Name, b.Name)) < 0
}

func requirementsOf(r *Rule) labels.Requirements {
	if r.Selector == nil {
		return nil
	}
	requirements, _ := r.Selector.Requirements() // Only the selector of nothing has none to give.
	return requirements
}
