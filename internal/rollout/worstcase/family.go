package worstcase

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/pkg/rule"
)

// family is the rules that are tied to each other, directly or not, by requires, after, a group or a mode.
type family struct {
	edit          *edit
	names, modes  []string
	before, after *rollout.Planner
}

func (e *edit) familyOf(name string) *family {
	if e.families[name] != nil {
		return e.families[name]
	}
	f, ties := &family{edit: e}, map[string]bool{name: true}
	for grew := true; grew; {
		grew = false
		for _, other := range e.names {
			if e.families[other] != nil {
				continue
			}
			if own := e.tiesOf(other); slices.ContainsFunc(own, func(tie string) bool { return ties[tie] }) {
				e.families[other], f.names, grew = f, append(f.names, other), true
				for _, tie := range own {
					ties[tie] = true
				}
			}
		}
	}
	for _, tie := range slices.Sorted(maps.Keys(ties)) {
		if mode, isMode := strings.CutPrefix(tie, "mode "); isMode {
			f.modes = append(f.modes, mode)
		}
	}
	f.before, f.after = f.forcedPlanner(e.before, "before"), f.forcedPlanner(e.after, "after")
	return f
}

// tiesOf returns words that two rules share if they are tied.
func (e *edit) tiesOf(name string) []string {
	ties := []string{name}
	for _, r := range e.versionsOf(name) {
		ties = slices.Concat(ties, r.After, slices.Concat(r.Requires...))
		if r.Spec.Group != "" {
			ties = append(ties, "group "+r.Spec.Group)
		}
		for mode := range r.Spec.Mode {
			ties = append(ties, "mode "+mode)
		}
	}
	return ties
}

// forcedPrefix starts the label that makes a rule match a made-up node.
const forcedPrefix = "forced/"

func (f *family) forcedPlanner(set *ruleset.Set, side string) *rollout.Planner {
	forced := *set
	forced.Rules, forced.Pools = nil, nil
	for _, r := range set.Rules {
		if f.edit.families[r.Name] == f {
			forced.Rules = append(forced.Rules, f.edit.force(*r, side))
		}
	}
	return rollout.New(&forced, render.Options{})
}

// force makes a rule match by a label alone. Where a real node would choose a variable's value or a kernel's image, the rule gets
// the text that chooses. So two versions of it resolve alike only if they would on every node.
func (e *edit) force(r ruleset.Rule, side string) *ruleset.Rule {
	r.When, r.Selector = nil, labels.SelectorFromValidatedSet(labels.Set{forcedPrefix + r.Name: "true"})
	r.Spec.Workload, r.Vars = anywhere(r.Spec.Workload), slices.Clone(r.Vars)
	for i, v := range r.Vars {
		if v.Expression == nil {
			continue
		}
		if r.Vars[i] = (ruleset.Var{Name: v.Name, Value: jsonOf(r.Spec.Vars[v.Name])}); e.namesEditedDevice(r.Vars[i].Value) {
			r.Vars[i].Value += side
		}
	}
	if r.Spec.Driver != nil {
		driver := *r.Spec.Driver
		if driver.Daemon = anywhere(driver.Daemon); len(driver.KernelMappings) > 0 {
			driver.KernelMappings, r.Kernels = []rule.KernelMapping{{Image: jsonOf(driver.KernelMappings) + jsonOf(driver.Build)}}, anyKernel
		}
		r.Spec.Driver = &driver
	}
	return &r
}

var anyKernel = []*regexp.Regexp{regexp.MustCompile("")}

// anywhere returns a template that fits every node, and still differs from one that asked for other nodes.
func anywhere(template *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	if template == nil {
		return nil
	}
	free := *template
	free.GenerateName += placementOf(template)
	free.Spec.NodeSelector, free.Spec.Affinity, free.Spec.OS = nil, nil, nil
	return &free
}

// forecast fails if the planner cannot decide some rule on the made-up node.
func (f *family) forecast(s scenario) ([]rollout.Outcome, error) {
	settled, err := f.before.Settled(f.node(s, f.edit.before, false), time.Time{})
	if err != nil {
		return nil, err
	}
	node := rollout.WithState(f.node(s, f.edit.after, true), settled.Node.State)
	node.Status = settled.Node.Status
	forecast, err := f.after.Forecast(rollout.Input{Node: rollout.Node{Node: node, State: settled.Node.State}, Revisions: settled.Revisions})
	if err != nil {
		return nil, err
	}
	for _, verdict := range forecast.Verdicts {
		if verdict.Undecided() {
			return forecast.Outcomes, errors.New(verdict.Message())
		}
	}
	return forecast.Outcomes, nil
}

func (f *family) node(s scenario, set *ruleset.Set, after bool) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{label.Scanned: "true"}}}
	// Each of the kernel's variables has a value of its own with this release.
	node.Status.NodeInfo = corev1.NodeSystemInfo{KernelVersion: "6.1.2-3-any+", Architecture: "amd64", OSImage: s.osImage}
	for name, value := range s.modes {
		if mode := set.Mode(name); mode != nil {
			node.Labels[mode.Label] = value.at(after)
		}
	}
	// What the scenario's rules require by name must win its group too.
	chosen := slices.Sorted(maps.Keys(s.matches))
	for i := 0; i < len(chosen); i++ {
		for _, r := range f.edit.versionsOf(chosen[i]) {
			for _, alternatives := range r.Requires {
				if len(alternatives) == 1 && !slices.Contains(chosen, alternatives[0]) {
					chosen = append(chosen, alternatives[0])
				}
			}
		}
	}
	for _, name := range f.names {
		matches, decided := s.matches[name]
		isRival := slices.ContainsFunc(chosen, func(other string) bool { return f.edit.areRivals(name, other) })
		if matches.at(after) || (!decided && (slices.Contains(chosen, name) || !isRival)) {
			node.Labels[forcedPrefix+name] = "true"
		}
	}
	return node
}

func (c change[T]) at(after bool) T {
	if after {
		return c.after
	}
	return c.before
}

func (e *edit) areRivals(a, b string) bool {
	return slices.ContainsFunc([]*ruleset.Set{e.before, e.after}, func(set *ruleset.Set) bool {
		first, second := set.Rule(a), set.Rule(b)
		return first != nil && second != nil && first.Spec.Group != "" && first.Spec.Group == second.Spec.Group
	})
}
