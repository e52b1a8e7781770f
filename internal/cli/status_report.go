package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/internal/rollout/drain"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// statusReport is the JSON of `status`.
type statusReport struct {
	Result string       `json:"result"`
	Rules  []ruleCounts `json:"rules"`
	// Nodes are those that have anything to do with a rule.
	Nodes []nodeStatus `json:"nodes"`
	Pools []poolStatus `json:"pools"`
	// Problems are the controller's errors and warnings about files and nodes, and Unread the files that it has yet to look at.
	Problems []string `json:"problems"`
	Unread   []string `json:"unread"`
	// Withdrawn is set during `uninstall --undo`.
	Withdrawn bool `json:"withdrawn"`

	// hasNodeErrors means that some of the Problems are about nodes, and so stop an undo too.
	hasNodeErrors bool
}

// The values of statusReport.Result.
const (
	resultSettled     = "Settled"
	resultProgressing = "Progressing"
	resultFailed      = "Failed"
)

type ruleCounts struct {
	Name  string              `json:"name"`
	Nodes map[state.Phase]int `json:"nodes"`
}

type nodeStatus struct {
	Name  string            `json:"name"`
	Modes map[string]string `json:"modes,omitempty"`
	// Step is set while the node holds a slot.
	Step  state.Step   `json:"step,omitempty"`
	Notes []string     `json:"notes,omitempty"`
	Rules []ruleStatus `json:"rules"`
	// down is for a node that is switched off, unless a new driver may be the cause.
	down bool
}

type ruleStatus struct {
	Name string `json:"name"`
	state.Status
	Revision string `json:"revision,omitempty"`
}

type poolStatus struct {
	// Name is "" for the default pool.
	Name    string   `json:"name"`
	Nodes   int      `json:"nodes"`
	Slots   int      `json:"slots"`
	Holders []string `json:"holders"`
}

var notSeenYet = state.Status{Phase: state.Waiting, Reason: "Controller", Message: "the controller has not acted on the latest change yet"}

func newStatusReport(w *planInput, s clusterDocuments) *statusReport {
	report := &statusReport{Rules: []ruleCounts{}, Nodes: []nodeStatus{}, Problems: append([]string{}, s.problems...), Unread: s.unread(), Withdrawn: s.withdrawn}
	counts := map[string]map[state.Phase]int{}
	for _, r := range w.planner.Set().Rules {
		counts[r.Name] = map[state.Phase]int{}
	}
	ledger, holders := budget.NewLedger(), map[string][]string{}
	slices.SortFunc(w.nodes, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	for _, node := range w.nodes {
		usage := w.planner.Usage(rollout.Read(node))
		ledger.Set(node.Name, usage)
		for _, resource := range usage {
			if resource.Kind == budget.PoolSlot {
				holders[resource.Name] = append(holders[resource.Name], node.Name)
			}
		}
		status := statusOf(w, node)
		if len(status.Rules)+len(status.Notes) > 0 || status.Step != "" {
			report.Nodes = append(report.Nodes, status)
		}
		for _, r := range status.Rules {
			if counts[r.Name] == nil {
				counts[r.Name] = map[state.Phase]int{}
			}
			counts[r.Name][r.Phase]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		report.Rules = append(report.Rules, ruleCounts{name, counts[name]})
	}
	for _, name := range w.planner.PoolNames() {
		report.Pools = append(report.Pools, poolStatus{
			Name: name, Nodes: ledger.Count(budget.Key{Kind: budget.PoolMember, Name: name}),
			Slots: ledger.Limit(w.planner.Set(), budget.Key{Kind: budget.PoolSlot, Name: name}), Holders: append([]string{}, holders[name]...),
		})
	}
	report.Problems, report.hasNodeErrors = append(report.Problems, s.nodeErrors...), len(s.nodeErrors) > 0
	report.Result = report.result()
	return report
}

// unread names the files that the controller has neither put in force nor refused.
func (s clusterDocuments) unread() []string {
	names := []string{}
	for _, file := range s.files {
		refused := slices.ContainsFunc(s.problems, func(line string) bool { return diag.IsIn(line, file.Name) && isError(line) })
		if !s.inForce.Holds(file) && !refused {
			names = append(names, file.Name)
		}
	}
	return names
}

// statusOf takes the node's stored word, except where the documents have moved on from it.
// Otherwise `status --wait`, run straight after an edit, would report on the state before it.
func statusOf(w *planInput, node *corev1.Node) nodeStatus {
	status := nodeStatus{Name: node.Name, Rules: []ruleStatus{}, down: !rollout.Up(node)}
	forecast, err := w.forecast(node)
	if err != nil {
		firstLine, _, _ := strings.Cut(err.Error(), "\n")
		status.Notes = []string{firstLine}
		return status
	}
	stored := forecast.State
	status.Modes, status.Notes = stored.Modes, stored.Notes
	var targets map[string]string
	if stored.Disruption != nil {
		status.Step, targets = stored.Disruption.Step, stored.Disruption.Targets
		for _, pod := range stored.Disruption.Staying {
			status.Notes = append(status.Notes, drain.DescribeStaying(pod))
		}
	}

	for _, outcome := range forecast.Outcomes {
		entry, known := stored.Rules[outcome.Rule]
		if !known && outcome.From == outcome.To && outcome.Hold.Phase == "" {
			continue
		}
		aimedAt, targeted := targets[outcome.Rule]
		if !targeted {
			aimedAt = outcome.From
		}
		final := entry.Phase != state.Waiting && entry.Phase != state.Starting && entry.Phase != state.Leaving
		retried := entry.Phase == state.Failed && cmp.Or(node.Annotations[label.RetryAnnotation], stored.Retry) != stored.Retry
		// The forecast knows nothing of what the API server refuses.
		refused := slices.Contains([]state.Reason{state.Rejected, state.PodRejected, state.TaintRemoved, state.Successor}, entry.Reason)
		newlyHeld := outcome.Hold.Phase != "" && outcome.Hold.Reason != state.HoldLabel && entry.Phase == state.Ready
		if !known || retried || newlyHeld || (final && aimedAt != outcome.To && !refused) {
			entry.Status = notSeenYet
		}
		status.down = status.down && !entry.Unproven
		status.Rules = append(status.Rules, ruleStatus{Name: outcome.Rule, Status: entry.Status, Revision: outcome.From})
	}
	slices.SortFunc(status.Rules, func(a, b ruleStatus) int { return strings.Compare(a.Name, b.Name) })
	return status
}

func isError(problem string) bool { return !diag.IsWarning(problem) }

func (s *statusReport) result() string {
	if len(s.Unread) > 0 {
		return resultProgressing
	}
	if s.hasNodeErrors || (!s.Withdrawn && slices.ContainsFunc(s.Problems, isError)) {
		return resultFailed
	}
	result := resultSettled
	for _, node := range s.Nodes {
		if node.Step != "" {
			result = resultProgressing
		} else if node.down {
			continue
		}
		for _, r := range node.Rules {
			switch {
			case r.Alert() == state.NeedsPerson:
				return resultFailed
			case s.Withdrawn && r.Reason == state.LabelsLost:
			case r.Phase != state.Ready && r.Phase != state.Skipped && r.Reason != state.HoldLabel:
				result = resultProgressing
			}
		}
	}
	return result
}
