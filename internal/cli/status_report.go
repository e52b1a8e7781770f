package cli

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/rollout"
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
	Users []userStatus `json:"users"`
	// Problems are the controller's errors and warnings about files and nodes, and Unread the files that it has yet to look at.
	Problems []string `json:"problems"`
	Unread   []string `json:"unread"`
	// Withdrawn is set during `uninstall --undo`.
	Withdrawn bool `json:"withdrawn"`

	// hasNodeErrors means that some of the Problems are about nodes, and so stop an undo too.
	hasNodeErrors bool
	// warnings say what could not be read.
	warnings []string
}

// The values of statusReport.Result.
const (
	resultSettled     = "Settled"
	resultProgressing = "Progressing"
	resultFailed      = "Failed"
)

type nodeStatus struct {
	Name string `json:"name"`
	// Pool is "" for a node in none, or in several.
	Pool  string            `json:"pool,omitempty"`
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
	Version  string `json:"version,omitempty"`
	// onlyForUser means that the rule itself is ready, and that the status is that of one of the Users.
	onlyForUser bool
}

var notSeenYet = state.Status{Phase: state.Waiting, Reason: "Controller", Message: "the controller has not acted on the latest change yet"}

// newStatusReport takes the input with the pools' stages, as the controller has it. latest plans as if every edit were promoted.
func newStatusReport(w *planInput, latest *rollout.Planner, s clusterDocuments, users deviceUsers) *statusReport {
	report := &statusReport{Nodes: []nodeStatus{}, Problems: append([]string{}, s.problems...), Unread: s.unread(), Withdrawn: s.withdrawn}
	report.Users, report.warnings = append([]userStatus{}, users.pods...), users.warnings
	promoted := &planInput{planner: latest, revisions: w.revisions}
	slices.SortFunc(w.nodes, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	for _, node := range w.nodes {
		status := statusOf(w, node)
		if pool := s.stages[status.Pool]; pool.Waits() {
			status.addWaitsForEdits(w, promoted, node, pool.Status(latest.Set().Pool(status.Pool)))
		}
		status.addUsers(users)
		if len(status.Rules)+len(status.Notes) > 0 || status.Step != "" {
			report.Nodes = append(report.Nodes, status)
		}
	}
	report.Rules, report.Pools = countRules(latest.Set(), report.Nodes), poolStatuses(w, s.stages, time.Now())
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
	status := nodeStatus{Name: node.Name, Pool: w.planner.OnlyPoolOf(node), Rules: []ruleStatus{}, down: !rollout.Up(node)}
	forecast, err := w.forecast(node)
	if err != nil {
		firstLine, _, _ := strings.Cut(err.Error(), "\n")
		status.Notes = []string{firstLine}
		return status
	}
	stored := forecast.State
	status.Modes, status.Notes = stored.Modes, stored.Notes
	if stored.StartupTaint != "" {
		status.Notes = append(status.Notes, "it keeps the taint "+stored.StartupTaint+" until hwrules-source has scanned it, and its rules are ready")
	}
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
		status.Rules = append(status.Rules, ruleStatus{Name: outcome.Rule, Status: entry.Status, Revision: outcome.From, Version: w.versionOf(outcome.Rule, outcome.From)})
	}
	slices.SortFunc(status.Rules, func(a, b ruleStatus) int { return strings.Compare(a.Name, b.Name) })
	return status
}

// addWaitsForEdits shows where a node would change if the edits were promoted to its pool.
// The node's own state cannot say so, since nothing is written to it until then.
func (n *nodeStatus) addWaitsForEdits(staged, promoted *planInput, node *corev1.Node, wait state.Status) {
	now, nowErr := staged.forecast(node)
	later, laterErr := promoted.forecast(node)
	if nowErr != nil || laterErr != nil {
		return // statusOf has said so.
	}
	for _, outcome := range later.Outcomes {
		if outcome.To == outcomeOf(now, outcome.Rule).To {
			continue
		}
		if i := slices.IndexFunc(n.Rules, func(r ruleStatus) bool { return r.Name == outcome.Rule }); i < 0 {
			n.Rules = append(n.Rules, ruleStatus{Name: outcome.Rule, Status: wait})
		} else if n.Rules[i].Phase == state.Ready {
			n.Rules[i].Status = wait
		}
	}
	slices.SortFunc(n.Rules, func(a, b ruleStatus) int { return strings.Compare(a.Name, b.Name) })
}

// isSettled reports whether nothing more is to happen to a rule on a node.
func (r ruleStatus) isSettled() bool {
	return r.Phase == state.Ready || r.Phase == state.Skipped || r.Reason == state.HoldLabel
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
	switch {
	case s.Withdrawn:
	case s.hasUser(needsPerson):
		return resultFailed
	case s.hasUser(lacksDevice):
		result = resultProgressing
	}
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
			case !r.isSettled():
				result = resultProgressing
			}
		}
	}
	return result
}
