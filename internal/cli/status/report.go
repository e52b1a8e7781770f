package status

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/cli/connection"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/drain"
	"github.com/hwrules/hwrules/internal/rollout/health"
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
	// onlyLacksCanary means that nothing else has failed.
	onlyLacksCanary bool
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
	// resets means that a device's reset is asked for, and goes on by itself.
	resets bool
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

// newStatusReport takes the input with the pools' stages, as the controller has it.
func newStatusReport(w *view, s connection.Documents, users deviceUsers) *Report {
	report := &Report{Nodes: []nodeStatus{}, Problems: append([]string{}, s.Problems...), Unread: s.Unread(), Withdrawn: s.Withdrawn}
	report.Users, report.warnings = append([]User{}, users.pods...), users.warnings
	promoted, edits := &view{planner: w.planner.Promoted(), revisions: w.revisions}, map[string]map[string]stage.Edit{}
	for name, pool := range s.Stages.Pools {
		edits[name] = pool.EditsByRule(w.planner.Set())
	}
	slices.SortFunc(w.nodes, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	for _, node := range w.nodes {
		status := statusOf(w, node)
		if len(edits[status.Pool]) > 0 {
			status.addWaitsForEdits(w, promoted, node, edits[status.Pool])
		}
		status.addUsers(users)
		if len(status.Rules)+len(status.Notes) > 0 || status.isBusy() {
			report.Nodes = append(report.Nodes, status)
		}
	}
	report.Rules, report.Pools = countRules(w.planner.Set(), report.Nodes), poolStatuses(w, s.Stages, time.Now())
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
	if reset := stored.Reset; reset != nil {
		status.Notes = append(status.Notes, health.Describe(*reset))
	}
	status.resets = health.AddressIn(node) != "" && (!stored.Reset.IsPending() || !slices.Contains(state.Stalls, stored.Reset.Reason))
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

// isSettled reports whether nothing more is to happen to a rule on a node.
func (r ruleStatus) isSettled() bool {
	return r.Phase == state.Ready || r.Phase == state.Skipped || r.Reason == state.HoldLabel
}

// hasFailed is false for a want of canaries. That needs a person too, but the rule runs as it did.
func (r ruleStatus) hasFailed() bool {
	return r.Alert() == state.NeedsPerson && r.Reason != state.NoCanary
}

// countedPhase is Failed for a revision that fails while another is awaited.
func (r ruleStatus) countedPhase() state.Phase {
	return state.Rule{Status: r.Status, Health: r.Health}.CountedPhase()
}

func (n nodeStatus) isBusy() bool { return n.Step != "" || (n.resets && !n.down) }

// counts is false for a node that is switched off, unless it holds a slot.
func (n nodeStatus) counts() bool { return !n.down || n.Step != "" }

func (s *Report) result() string {
	hasFailed := func(n nodeStatus) bool {
		return n.counts() && !n.stale && slices.ContainsFunc(n.Rules, ruleStatus.hasFailed)
	}
	s.onlyLacksCanary = false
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
	case s.staleNodes() == 0 && s.hasRule(func(r ruleStatus) bool { return r.Reason == state.NoCanary }):
		s.onlyLacksCanary = true
		return resultFailed
	case !s.Withdrawn && s.hasUser(lacksDevice):
		return resultProgressing
	case s.awaitsScan() || s.hasRule(isUnsettled) || slices.ContainsFunc(s.Nodes, nodeStatus.isBusy):
		return resultProgressing
	}
	return resultSettled
}
