package plan

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hwrules/hwrules/internal/cli/status"
	"github.com/hwrules/hwrules/internal/config/expr"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/desired/resolve"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/health"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/rule"
)

// nodeExplanation is the JSON of `explain`.
type nodeExplanation struct {
	Node   string   `json:"node"`
	Kernel string   `json:"kernel"`
	Arch   string   `json:"arch"`
	Pools  []string `json:"pools"`
	// PoolNotes say which edits the node's pool waits for, and when its window opens or closes.
	PoolNotes []string          `json:"poolNotes,omitempty"`
	Modes     []modeExplanation `json:"modes"`
	// Reset says how far a device's reset is, or how the last has ended.
	Reset string `json:"reset,omitempty"`
	// Step is set while the node holds a slot.
	Step  state.Step        `json:"step,omitempty"`
	Rules []ruleExplanation `json:"rules"`
	// ReportNotes and Users come from the node's report, and so only from a cluster.
	ReportNotes []string      `json:"reportNotes,omitempty"`
	Users       []status.User `json:"users,omitempty"`
}

type modeExplanation struct {
	Name      string `json:"name"`
	Value     string `json:"value"`
	Source    string `json:"source"`
	SkippedBy string `json:"skippedBy,omitempty"`
	Ignored   string `json:"ignored,omitempty"`
	Error     string `json:"error,omitempty"`
}

type ruleExplanation struct {
	ruleVerdict
	Held    bool       `json:"held,omitempty"`
	Source  string     `json:"source,omitempty"`
	Clauses []clause   `json:"clauses,omitempty"`
	Group   string     `json:"group,omitempty"`
	Winner  string     `json:"winner,omitempty"`
	Needs   []string   `json:"needs,omitempty"`
	Vars    []variable `json:"vars,omitempty"`
	Images  []string   `json:"images,omitempty"`
	// Test has the images of the rule's test.
	Test     []string        `json:"test,omitempty"`
	Settings []rule.Setting  `json:"settings,omitempty"`
	SRIOV    *rule.SRIOV     `json:"sriov,omitempty"`
	Resource *resourceReport `json:"resource,omitempty"`
	Revision string          `json:"revision,omitempty"`
	Change   *ruleChange     `json:"change,omitempty"`
	// Now and Since are about the way to Revision. Running is what the node has meanwhile.
	Now     *state.Status    `json:"now,omitempty"`
	Since   time.Time        `json:"since,omitzero"`
	Running *runningRevision `json:"running,omitempty"`
	// AwaitsScan means that the rule may apply once NFD has published the node's devices.
	AwaitsScan bool `json:"awaitsScan,omitempty"`
}

type runningRevision struct {
	Revision string `json:"revision"`
	Version  string `json:"version,omitempty"`
	Ready    bool   `json:"ready"`
	// Health says why it is not ready, if the rule's status does not.
	Health state.Health `json:"health,omitzero"`
}

type clause struct {
	Depth int    `json:"depth"`
	Text  string `json:"text"`
	Value string `json:"value"`
}

type variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func explainNode(node *corev1.Node, forecast rollout.Forecast, resources []resourceReport) nodeExplanation {
	facts := evaluate.Facts(node)
	explanation := nodeExplanation{Node: node.Name, Kernel: facts.Kernel, Arch: facts.Arch, Pools: []string{}, Modes: []modeExplanation{}, Rules: []ruleExplanation{}}
	for _, pool := range forecast.Pools {
		explanation.Pools = append(explanation.Pools, pool.Name)
	}
	for _, mode := range forecast.Modes {
		explained := modeExplanation{Name: mode.Name, Value: mode.Value, Source: mode.Source, SkippedBy: mode.SkippedBy, Ignored: mode.Ignored}
		if mode.Err != nil {
			explained.Error = mode.Err.Error()
		}
		explanation.Modes = append(explanation.Modes, explained)
	}
	if reset := forecast.State.Reset; reset != nil {
		explanation.Reset = health.Describe(*reset)
	}
	if change := forecast.State.Disruption; change != nil {
		explanation.Step = change.Step
	}

	for i := range forecast.Verdicts {
		explanation.Rules = append(explanation.Rules, explainRule(&forecast.Verdicts[i], facts, forecast))
	}
	for _, outcome := range forecast.Outcomes {
		if !slices.ContainsFunc(explanation.Rules, func(r ruleExplanation) bool { return r.Rule == outcome.Rule }) {
			explanation.Rules = append(explanation.Rules, ruleExplanation{ruleVerdict: ruleVerdict{Rule: outcome.Rule, Reason: "Deleted", Message: "no document has that name"}})
		}
	}
	for i := range explanation.Rules {
		explained := &explanation.Rules[i]
		if j := slices.IndexFunc(resources, func(r resourceReport) bool { return r.Rule == explained.Rule }); j >= 0 {
			explained.Resource = &resources[j]
		}
		if entry, known := forecast.State.Rules[explained.Rule]; known {
			explained.addProgress(entry, forecast.Outcome(explained.Rule))
		}
	}
	return explanation
}

func (r *ruleExplanation) addProgress(progress state.Rule, outcome rollout.Outcome) {
	r.Now, r.Since = &progress.Status, progress.Since
	if outcome.From != outcome.To || outcome.Slot {
		r.Change = new(describeChange(outcome))
	}
	if progress.Running() && (r.Change != nil || progress.Health.Phase != "") {
		r.Running = &runningRevision{Revision: progress.Revision, Ready: progress.Ready, Health: progress.Health}
		if outcome.Former != nil {
			r.Running.Version = outcome.Former.Version()
		}
	}
}

func explainRule(verdict *evaluate.Verdict, node *expr.Node, forecast rollout.Forecast) ruleExplanation {
	r, outcome := verdict.Rule, forecast.Outcome(verdict.Rule.Name)
	explanation := ruleExplanation{
		ruleVerdict: describeVerdict(verdict, outcome),
		Held:        outcome.Hold.Phase != "", Source: r.Pos.String(),
		Clauses: clauses(r, node, forecast.Evaluation), Needs: verdict.Needs,
		Revision: outcome.To, Images: images(outcome.Revision), AwaitsScan: verdict.MayMatchAfterScan && verdict.SkippedBy == "",
	}
	if outcome.Revision != nil {
		explanation.Settings = outcome.Revision.Settings
		explanation.SRIOV, explanation.Test = outcome.Revision.SRIOV, outcome.Revision.TestImages()
	}
	if verdict.Reason == evaluate.Outranked {
		explanation.Group, explanation.Winner = r.Spec.Group, verdict.Detail
	} else if verdict.Reason == evaluate.Matches && r.Spec.Group != "" && r.Pool == "" {
		explanation.Group, explanation.Winner = r.Spec.Group, r.Name
	}
	if values, err := resolve.Values(r, node); err == nil && verdict.Reason == evaluate.Matches {
		for i, value := range values {
			explanation.Vars = append(explanation.Vars, variable{r.Vars[i].Name, value})
		}
	}
	return explanation
}

func clauses(r *ruleset.Rule, node *expr.Node, evaluation *evaluate.Evaluation) []clause {
	var all []clause
	if r.Selector != nil {
		requirements, _ := r.Selector.Requirements()
		for _, requirement := range requirements {
			has := "the node has no such label"
			if value, ok := node.Labels[requirement.Key()]; ok {
				has = "the node has " + strconv.Quote(value)
			}
			all = append(all, clause{Text: "nodeSelector: " + requirement.String(), Value: fmt.Sprintf("%t (%s)", requirement.Matches(labels.Set(node.Labels)), has)})
		}
	}
	all = append(all, clausesOf("when", r.When, node)...)
	for _, name := range slices.Sorted(maps.Keys(r.Spec.Mode)) {
		values, mode := r.Spec.Mode[name], evaluation.Mode(name)
		all = append(all, clause{
			Text:  fmt.Sprintf("mode: %s in [%s]", name, strings.Join(values, ", ")),
			Value: fmt.Sprintf("%t (the node's is %q)", slices.Contains(values, mode.Value), mode.Value),
		})
	}
	return append(all, clausesOf("healthy", r.Healthy, node)...)
}

// clausesOf takes nil for a field that is absent.
func clausesOf(field string, condition *expr.Condition, node *expr.Node) (all []clause) {
	if condition == nil {
		return nil
	}
	for _, part := range condition.Clauses(node) {
		if part.Depth == 0 {
			part.Text = field + ": " + part.Text
		}
		all = append(all, clause(part))
	}
	return all
}

// images lists the user's images in a revision, the driver's first.
func images(rev *revision.Revision) []string {
	if rev == nil {
		return nil
	}
	return rev.Images()
}
