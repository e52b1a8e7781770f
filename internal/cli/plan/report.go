package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/drain"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// planReport is the JSON of `plan`.
type planReport struct {
	// Documents are those that an edit changes. It is set with --from, and with --cluster and -f.
	Documents []documentChange `json:"documents,omitempty"`
	// Promotions are the edits that wait for a pool, or would.
	Promotions []promotion         `json:"promotions,omitempty"`
	Nodes      []nodePlan          `json:"nodes"`
	DaemonSets []*appsv1.DaemonSet `json:"daemonSets"`
	// Installers has one node's pod for each revision with an installer.
	Installers []*corev1.Pod `json:"installers"`
	// Builds is the same for each revision with a build.
	Builds []*corev1.Pod `json:"builds,omitempty"`
	// Drivers is set with --kernel or --check-images.
	Drivers  *driverReport `json:"drivers,omitempty"`
	Warnings []string      `json:"warnings,omitempty"`
}

type nodePlan struct {
	Name  string            `json:"name"`
	Rules []string          `json:"rules"`
	Modes map[string]string `json:"modes"`
	// Pool is "" for a node in none, or in several.
	Pool      string            `json:"pool"`
	Pools     []string          `json:"pools"`
	Revisions map[string]string `json:"revisions"`
	Verdicts  []ruleVerdict     `json:"verdicts"`
	Changes   []ruleChange      `json:"changes"`
	Resources []resourceReport  `json:"resources"`
	// Evictions is set with --cluster.
	Evictions []eviction `json:"evictions,omitempty"`
	holds     []ruleVerdict
	scope     drain.Scope
}

type ruleVerdict struct {
	Rule    string `json:"rule"`
	Applies bool   `json:"applies"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

func newPlanReport(input *planInput, withVerdicts bool) (*planReport, error) {
	report := &planReport{Nodes: []nodePlan{}, DaemonSets: []*appsv1.DaemonSet{}, Installers: []*corev1.Pod{}}
	daemonSets := map[string]*appsv1.DaemonSet{}
	for _, node := range input.nodes {
		forecast, err := input.forecast(node)
		if err != nil {
			return nil, fmt.Errorf("node %s: %w", node.Name, err)
		}
		planned := planNode(node.Name, forecast, withVerdicts)
		planned.Name = cmp.Or(input.titles[node], node.Name)
		planned.Resources, err = input.resources(node.Name, forecast)
		if err != nil {
			return nil, fmt.Errorf("node %s: %w", node.Name, err)
		}
		report.Nodes = append(report.Nodes, planned)
		for _, warning := range input.refusalWarnings(node.Name, forecast) {
			if !slices.Contains(report.Warnings, warning) {
				report.Warnings = append(report.Warnings, warning)
			}
		}
		for _, outcome := range forecast.Outcomes {
			name := render.DaemonSetName(outcome.Rule, outcome.To)
			if rev := outcome.Revision; rev != nil && daemonSets[name] == nil {
				daemonSets[name] = input.planner.DaemonSet(rev)
				podOf := func(action render.Operation) *corev1.Pod {
					return input.planner.Pod(render.Task{Operation: action, Node: node.Name, Rule: rev.Rule, BootID: node.Status.NodeInfo.BootID, Revision: rev})
				}
				if rev.Effects().HasInstaller {
					report.Installers = append(report.Installers, podOf(render.Install))
				}
				if rev.BuildKey != "" {
					report.Builds = append(report.Builds, podOf(render.Build))
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(daemonSets)) {
		report.DaemonSets = append(report.DaemonSets, daemonSets[name])
	}
	report.Warnings = slices.Concat(report.Warnings, clashWarnings(report.Nodes), followWarnings(report.Nodes), revisionWarnings(report.Nodes))
	// The made-up nodes of RuleTests are not one cluster.
	if len(input.titles) == 0 {
		report.Warnings = append(report.Warnings, distinctWarnings(input.planner.Set(), input.nodes, report.Nodes)...)
	}
	return report, nil
}

func planNode(name string, forecast rollout.Forecast, withVerdicts bool) nodePlan {
	node := nodePlan{
		Name: name, Rules: []string{}, Modes: map[string]string{}, Pools: []string{},
		Revisions: map[string]string{}, Verdicts: []ruleVerdict{}, Changes: []ruleChange{}, scope: forecast.Scope,
	}
	for _, mode := range forecast.Modes {
		if mode.Value != "" && mode.SkippedBy == "" {
			node.Modes[mode.Name] = mode.Value
		}
	}
	for _, pool := range forecast.Pools {
		node.Pools = append(node.Pools, pool.Name)
	}
	if len(node.Pools) == 1 {
		node.Pool = node.Pools[0]
	}
	for _, outcome := range forecast.Outcomes {
		if outcome.To != "" {
			node.Rules = append(node.Rules, outcome.Rule)
			node.Revisions[outcome.Rule] = outcome.To
		}
		if outcome.Hold.Phase != "" {
			node.holds = append(node.holds, ruleVerdict{Rule: outcome.Rule, Message: outcome.Hold.Message})
		}
		if outcome.From != outcome.To || outcome.Slot || outcome.MaybeSlot {
			node.Changes = append(node.Changes, describeChange(outcome))
		}
	}
	slices.Sort(node.Rules)
	if withVerdicts {
		for i := range forecast.Verdicts {
			verdict := &forecast.Verdicts[i]
			node.Verdicts = append(node.Verdicts, describeVerdict(verdict, forecast.Outcome(verdict.Rule.Name)))
		}
	}
	return node
}

func describeVerdict(verdict *evaluate.Verdict, outcome rollout.Outcome) ruleVerdict {
	described := ruleVerdict{Rule: verdict.Rule.Name, Applies: outcome.To != "", Reason: verdict.Reason.String(), Message: verdict.Message()}
	switch {
	case verdict.SkippedBy != "" && (verdict.Reason == evaluate.Matches || verdict.Undecided()):
		described.Reason, described.Message = string(state.SkipLabel), "the node is labelled "+verdict.SkippedBy+"=true"
	case outcome.Hold.Phase != "":
		described.Reason, described.Message = string(outcome.Hold.Reason), outcome.Hold.Message
	}
	return described
}
