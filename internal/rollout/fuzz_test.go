package rollout

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	docs "github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/internal/rollout/drain"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

var fuzzRules = []string{"workload", "module", "vfio", "daemon"}

// stateFuzzer has one rule of each kind. Each matches a node that has its name as a label.
type stateFuzzer struct {
	planner   *Planner
	revisions map[string]*revision.Revision
	byRule    map[string]*revision.Revision
}

func newStateFuzzer(t testing.TB) *stateFuzzer {
	rule := func(name string, fields ...string) string {
		return docs.Rule(name, append(fields, fmt.Sprintf(`when: "label('%s') != ''"`, name))...)
	}
	f := &stateFuzzer{revisions: map[string]*revision.Revision{}, byRule: map[string]*revision.Revision{}}
	f.planner = New(docs.Set(t,
		rule("workload", docs.Workload, "after: module"),
		rule("module", "driver: {modules: [{name: m}], installer: {image: i}}", "rollout: {unload: true, rebootIfNeeded: true}"),
		rule("vfio", "vfio: {device: nvidia-gpu}"),
		rule("daemon", "driver: {daemon: {spec: {containers: [{name: c, image: i}]}}}", "after: module")), render.Options{})
	node := nodeIn(state.Node{})
	for _, name := range fuzzRules {
		node.Labels[name] = "yes"
	}
	for _, verdict := range f.planner.latest.evaluator.Node(node).Verdicts {
		rev := verdict.Revision
		f.revisions[render.DaemonSetName(rev.Rule, rev.ID)], f.byRule[rev.Rule] = rev, rev
	}
	return f
}

// check plans a node a few times over. The bits of choices give its labels and its taint.
func (f *stateFuzzer) check(annotation string, choices uint16) error {
	chosen := func() bool {
		choices >>= 1
		return choices&1 == 1
	}
	node := nodeIn(state.Node{})
	for _, name := range fuzzRules {
		if chosen() {
			node.Labels[name] = "yes"
		}
		if chosen() {
			node.Labels[label.RulePrefix+name] = f.byRule[name].ID
		}
	}
	for _, key := range []string{label.Hold, label.Scanned, label.SkipPrefix + "module", label.SkipPrefix + "daemon"} {
		if chosen() {
			node.Labels[key] = "true"
		}
	}
	if chosen() {
		node.Spec.Taints = append(node.Spec.Taints, drain.Taint)
	}
	node.Annotations[label.StateAnnotation] = annotation

	for turn := range 4 {
		in := Input{Node: Read(node), Revisions: f.revisions, Now: noon.Add(time.Duration(turn*turn) * 5 * time.Minute)}
		if turn > 0 && in.Node.StateErr != nil {
			return fmt.Errorf("the planner wrote a state that cannot be read: %w", in.Node.StateErr)
		}
		ledger := budget.NewLedger()
		ledger.Set(node.Name, f.planner.Usage(in.Node))
		decision, err := f.planner.Plan(in, ledger)
		if errors.Is(err, state.ErrNewer) {
			return nil
		}
		_, forecastErr := f.planner.Forecast(in)
		if err := errors.Join(err, forecastErr); err != nil {
			return err
		}
		for _, task := range decision.Create {
			f.planner.Pod(task)
		}
		node = WithState(node, decision.State)
	}
	return nil
}

func FuzzNodeState(f *testing.F) {
	fuzzer := newStateFuzzer(f)
	for i := range 20 {
		f.Add(fuzzer.states().Example(i).String(), uint16(i*2731))
	}
	f.Add(`{"version":1,"rules":{"workload":{"revision":"`+fuzzer.byRule["workload"].ID+`","daemon":true}}}`, uint16(0b110))
	f.Add(`{"version":1,"backoff":{"timeouts":-2}}`, uint16(0xffff))
	f.Fuzz(func(t *testing.T, annotation string, choices uint16) {
		if err := fuzzer.check(annotation, choices); err != nil {
			t.Fatal(err)
		}
	})
}

// states gives well-formed states, which mutating bytes seldom does.
func (f *stateFuzzer) states() *rapid.Generator[state.Node] {
	return rapid.Custom(func(t *rapid.T) state.Node {
		oneOf := func(values ...string) string { return rapid.SampledFrom(values).Draw(t, "value") }
		maybe := func() bool { return rapid.Bool().Draw(t, "flag") }
		stored := state.Node{Scanned: maybe(), Retry: oneOf("", "1"), Rules: map[string]state.Rule{}}
		if maybe() {
			stored.Disruption = &state.Disruption{
				Step:      state.Step(oneOf("Drain", "Leave", "Undo", "Apply", "Reboot", "Verify", "Other")),
				Committed: maybe(), Targets: map[string]string{}, Since: noon,
				RebootRule: oneOf("", "module", "gone"), Dependents: []string{oneOf("workload", "daemon", "gone")},
			}
		}
		for _, name := range append([]string{"gone"}, fuzzRules...) {
			id, hostState := "other", "other"
			if rev := f.byRule[name]; rev != nil {
				id, hostState = rev.ID, rev.HostState
			}
			if maybe() {
				stored.Rules[name] = state.Rule{
					Revision: oneOf(id, "", "old"), HostState: oneOf(hostState, "", "old"), AppliedIn: oneOf("", "boot"), RebootFrom: oneOf("", "boot"),
					Stopped: maybe(), Ready: maybe(), Unproven: maybe(), NeedsUndo: maybe(), Daemon: maybe(), Kernel: oneOf("", "5"),
				}
			}
			if stored.Disruption != nil && maybe() {
				stored.Disruption.Targets[name] = oneOf(id, "", "old")
			}
		}
		return stored
	})
}

func TestAnyWellFormedStateCanBePlanned(t *testing.T) {
	fuzzer := newStateFuzzer(t)
	for seed := range 3000 {
		annotation, choices := fuzzer.states().Example(seed).String(), rapid.Uint16().Example(seed)^uint16(seed*40503)
		if err := fuzzer.check(annotation, choices); err != nil {
			t.Fatalf("%s with %016b: %v", annotation, choices, err)
		}
	}
}

func TestAStateWithTooManyRulesIsDamaged(t *testing.T) {
	var rules []string
	for i := range state.MaxRules + 1 {
		rules = append(rules, fmt.Sprintf(`"r%d":{}`, i))
	}
	node := nodeIn(state.Node{})
	node.Annotations[label.StateAnnotation] = `{"version":1,"rules":{` + strings.Join(rules, ",") + `}}`
	decision, err := New(docs.Set(t), render.Options{}).Plan(Input{Node: Read(node)}, budget.NewLedger())
	if err != nil || len(decision.Events) != 1 || !strings.Contains(decision.Events[0].Message, "expected at most 1000") {
		t.Errorf("got %+v, %v", decision.Events, err)
	}
}

func TestAPanicIsTheNodesOwnError(t *testing.T) {
	p := New(docs.Set(t, docs.Rule("r", `when: "true"`, docs.Workload)), render.Options{})
	// No ledger is a caller's bug, and stands in for any other.
	if _, err := p.Plan(Input{Node: Read(nodeIn(state.Node{}))}, nil); !errors.Is(err, ErrPanic) {
		t.Errorf("got %v", err)
	}
}
