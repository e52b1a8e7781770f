package status

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/cli/connection"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/drain"
	"github.com/hwrules/hwrules/internal/rollout/stage"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// Report is the JSON of `status`.
type Report struct {
	Result string       `json:"result"`
	Rules  []ruleCounts `json:"rules"`
	// Nodes are those that have anything to do with a rule.
	Nodes []nodeStatus `json:"nodes"`
	Pools []poolStatus `json:"pools"`
	Users []User       `json:"users"`
	// Problems are the controller's errors and warnings about files and nodes, and Unread the files that it has yet to look at.
	Problems []string `json:"problems"`
	Unread   []string `json:"unread"`
	// NoController says why the rest may be out of date.
	NoController string `json:"noController,omitempty"`
	// Withdrawn is set during `uninstall --undo`.
	Withdrawn bool `json:"withdrawn"`

	// nodeErrors counts the last of the Problems, which are about nodes, and so stop an undo too.
	nodeErrors int
	// neverRan means that the namespace has had no controller yet.
	neverRan, lacksNFD bool
	// warnings say what could not be read.
	warnings []string
}

// The values of Report.Result.
const (
	resultSettled     = "Settled"
	resultProgressing = "Progressing"
	resultFailed      = "Failed"
	// resultUnknown means that no controller runs.
	resultUnknown = "Unknown"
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
	// AwaitsScan means that rules may apply which cannot be known without the node's devices.
	AwaitsScan bool `json:"awaitsScan,omitempty"`
	// stale means that the controller has yet to act on some change, which may also end the node's failures.
	stale bool
	// unreadable means that nothing is known of the node's rules, as when a later release has written its state.
	unreadable bool
	// down is for a node that is switched off, unless a new driver may be the cause.
	down bool
}

type ruleStatus struct {
	Name string `json:"name"`
	// Status and Since are about the way to what is wanted.
	state.Status
	Since time.Time `json:"since,omitzero"`
	// Revision and Version are what runs, and Health says why that is not ready, if Status does not.
	Revision string       `json:"revision,omitempty"`
	Version  string       `json:"version,omitempty"`
	Health   state.Health `json:"health,omitzero"`
	// WantedRevision and WantedVersion are set if the node is yet to get them.
	WantedRevision string `json:"wantedRevision,omitempty"`
	WantedVersion  string `json:"wantedVersion,omitempty"`
	// onlyForUser means that the rule itself is ready, and that the status is that of one of the Users.
	onlyForUser bool
}

var notSeenYet = state.Status{Phase: state.Waiting, Reason: "Controller", Message: "the controller has not acted on the latest change yet"}

// newStatusReport takes the input with the pools' stages, as the controller has it. latest plans as if every edit were promoted.
func newStatusReport(w *view, latest *rollout.Planner, s connection.Documents, users deviceUsers) *Report {
	report := &Report{Nodes: []nodeStatus{}, Problems: append([]string{}, s.Problems...), Unread: s.Unread(), Withdrawn: s.Withdrawn}
	report.Users, report.warnings = append([]User{}, users.pods...), users.warnings
	promoted := &view{planner: latest, revisions: w.revisions}
	slices.SortFunc(w.nodes, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	for _, node := range w.nodes {
		status := statusOf(w, node)
		if pool := s.Stages[status.Pool]; pool.Waits() {
			status.addWaitsForEdits(w, promoted, node, pool)
		}
		status.addUsers(users)
		if len(status.Rules)+len(status.Notes) > 0 || status.Step != "" {
			report.Nodes = append(report.Nodes, status)
		}
	}
	report.Rules, report.Pools = countRules(latest.Set(), report.Nodes), poolStatuses(w, s.Stages, time.Now())
	report.Problems, report.nodeErrors = append(report.Problems, s.NodeErrors...), len(s.NodeErrors)
	report.Result = report.result()
	return report
}

// statusOf takes the node's stored word, except where that answers an earlier request.
// Otherwise `status --wait`, run straight after an edit, would report on the state before it.
func statusOf(w *view, node *corev1.Node) nodeStatus {
	status := nodeStatus{Name: node.Name, Pool: w.planner.OnlyPoolOf(node), Rules: []ruleStatus{}, down: !rollout.Up(node)}
	forecast, err := w.forecast(node)
	if err != nil {
		firstLine, _, _ := strings.Cut(err.Error(), "\n")
		status.Notes, status.unreadable = []string{firstLine}, node.Labels[label.Skip] != "true"
		return status
	}
	stored := forecast.State
	status.Modes, status.Notes = stored.Modes, stored.Notes
	if stored.StartupTaint != "" {
		status.Notes = append(status.Notes, "it keeps the taint "+stored.StartupTaint+" until hwrules-source has scanned it, and its pool's rules are in force and ready")
	}
	if status.AwaitsScan = forecast.AwaitsScan() && shouldBeScanned(node); status.AwaitsScan {
		status.Notes = append(status.Notes, notScannedNote)
	}
	if stored.Disruption != nil {
		status.Step = stored.Disruption.Step
		for _, pod := range stored.Disruption.Staying {
			status.Notes = append(status.Notes, drain.DescribeStaying(pod))
		}
	}

	for _, outcome := range forecast.Outcomes {
		entry, known := stored.Rules[outcome.Rule]
		if !known && !outcome.Stale {
			continue
		}
		if outcome.Stale {
			entry.Status, entry.Since, status.stale = notSeenYet, time.Time{}, true
		}
		status.down = status.down && !entry.Unproven
		version := ""
		if outcome.Former != nil {
			version = outcome.Former.Version()
		}
		status.Rules = append(status.Rules, ruleStatus{
			Name: outcome.Rule, Status: entry.Status, Since: entry.Since,
			Revision: outcome.From, Version: version, Health: entry.Health,
			WantedRevision: outcome.Wanted.Revision, WantedVersion: outcome.Wanted.Version,
		})
	}
	slices.SortFunc(status.Rules, func(a, b ruleStatus) int { return strings.Compare(a.Name, b.Name) })
	return status
}

// addWaitsForEdits shows where a node would change if the edits were promoted to its pool.
// The node's own state cannot say so, since nothing is written to it until then.
func (n *nodeStatus) addWaitsForEdits(staged, promoted *view, node *corev1.Node, pool stage.Pool) {
	now, nowErr := staged.forecast(node)
	later, laterErr := promoted.forecast(node)
	if nowErr != nil || laterErr != nil {
		return // statusOf has said so.
	}
	for _, outcome := range later.Outcomes {
		if outcome.To == now.Outcome(outcome.Rule).To {
			continue
		}
		i := slices.IndexFunc(n.Rules, func(r ruleStatus) bool { return r.Name == outcome.Rule })
		if i < 0 {
			i, n.Rules = len(n.Rules), append(n.Rules, ruleStatus{Name: outcome.Rule, Status: state.NewStatus(state.Verified, "")})
		}
		if r := &n.Rules[i]; r.Phase == state.Ready {
			r.Status, r.Since = pool.Status(promoted.planner.Set().Pool(n.Pool)), pool.ReadySince
			r.WantedRevision, r.WantedVersion = outcome.Wanted.Revision, outcome.Wanted.Version
		}
	}
	slices.SortFunc(n.Rules, func(a, b ruleStatus) int { return strings.Compare(a.Name, b.Name) })
}

// isSettled reports whether nothing more is to happen to a rule on a node.
func (r ruleStatus) isSettled() bool {
	return r.Phase == state.Ready || r.Phase == state.Skipped || r.Reason == state.HoldLabel
}

func (r ruleStatus) needsPerson() bool { return r.Alert() == state.NeedsPerson }

// countedPhase is Failed for a revision that fails while another is awaited.
func (r ruleStatus) countedPhase() state.Phase {
	return state.Rule{Status: r.Status, Health: r.Health}.CountedPhase()
}

// counts is false for a node that is switched off, unless it holds a slot.
func (n nodeStatus) counts() bool { return !n.down || n.Step != "" }

func (s *Report) result() string {
	hasFailed := func(n nodeStatus) bool {
		return n.counts() && !n.stale && slices.ContainsFunc(n.Rules, ruleStatus.needsPerson)
	}
	isUnsettled := func(r ruleStatus) bool { return !r.isSettled() && (!s.Withdrawn || r.Reason != state.LabelsLost) }
	switch {
	// An uninstall stops the controller once all is undone, and may be run again after that.
	case s.NoController != "" && !s.Withdrawn:
		return resultUnknown
	case len(s.Unread) > 0:
		return resultProgressing
	case s.nodeErrors > 0 || s.lacksNFD || s.hasFileErrors() || s.hasUnreadableNode() || slices.ContainsFunc(s.Nodes, hasFailed):
		return resultFailed
	case !s.Withdrawn && s.hasUser(needsPerson):
		return resultFailed
	case !s.Withdrawn && s.hasUser(lacksDevice):
		return resultProgressing
	case s.awaitsScan() || s.hasRule(isUnsettled) || slices.ContainsFunc(s.Nodes, func(n nodeStatus) bool { return n.Step != "" }):
		return resultProgressing
	}
	return resultSettled
}
