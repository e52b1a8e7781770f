package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/health"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// cause says why a rule stands where it does. The other phases return causes, and only deriveStatus makes a status of one.
// A message must hold nothing that changes by itself, such as a count or a duration: each change is a write to the node.
type cause struct {
	reason  state.Reason
	message string
}

func because(reason state.Reason, format string, args ...any) cause {
	return cause{reason, fmt.Sprintf(format, args...)}
}

func (c cause) status() state.Status { return state.NewStatus(c.reason, c.message) }

// These causes come up in several places.
var (
	podPending       = because(state.PodPending, "its pod is not ready yet")
	nodeDown         = because(state.NodeDown, "the node is not Ready")
	anotherRuleFirst = because(state.Changing, "another part of the node's change comes first")
)

func skipped(r *ruleState) cause {
	return because(state.SkipLabel, "the node is labelled %s=true", r.verdict.SkippedBy)
}

func applyFailed(report protocol.Report) cause { return cause{state.ApplyFailed, report.Message} }

// conclude is phase 5. It puts together the state that is to be stored, and the events that its changes call for.
func conclude(node *snapshot, rules ruleList, result execution) Decision {
	next := state.Node{
		Scanned:    node.stored.Scanned || node.scanned,
		Retry:      node.retry,
		Urgent:     result.urgent,
		Modes:      reachedModes(node, rules),
		Notes:      modeNotes(node),
		Rules:      map[string]state.Rule{},
		Admitted:   node.admitted(rules),
		PassedOver: node.passedOver(),
		Disruption: result.disruption,
		Backoff:    result.backoff,
		Reset:      result.reset,
		Newcomer:   node.newcomer,
	}
	next.PendingModes = pendingModes(node, next.Modes)
	decision := Decision{Requests: result.Requests, DryRuns: result.dryRuns}
	decision.NeedsPods = (needsFreshPodList(result.disruption) || result.reset.HasSlot()) && !node.PodsListed
	for _, r := range rules {
		if r.removed() {
			if r.isPassedOver() {
				next.Rules[r.name] = withFacts(node, r, state.Rule{}, state.NewStatus(state.NotTheFirst, r.verdict.Message()))
			}
			continue
		}
		progress := r.progress
		progress.Ready = r.ready() && progress.Running() && !slices.Contains(result.unlabelled, r)
		progress.Outdated = progress.Running() && r.desired != nil && r.desired.ID != progress.Revision
		progress.Vacant = node.places[r.name].vacant
		next.Rules[r.name] = withFacts(node, r, progress, deriveStatus(r, result))

		if progress.Running() && r.current != nil {
			decision.Revisions = append(decision.Revisions, r.current)
		}
		// A disruption's DaemonSets are made before the drain, so that the API server can refuse them while that costs nothing.
		if r.inDisruption && r.desired != nil {
			decision.Revisions = append(decision.Revisions, r.desired)
		}
	}
	decision.EndsReset = !result.reset.IsPending() && health.AddressIn(node.Node.Node) != ""
	if result.startedUp {
		decision.LiftTaint = node.startupTaint
	} else {
		next.StartupTaint = node.startupTaint
	}
	decision.State, decision.Events = next, events(node.Node, next, decision.LiftTaint)
	return decision
}

// deriveStatus is the one place where a rule gets its status. What holds up the whole disruption comes before the rule's own outcome.
func deriveStatus(r *ruleState, result execution) state.Status {
	status := r.outcome.status()
	if status.Phase == state.Ready {
		status = cmp.Or(r.health, &cause{state.Verified, r.testNote()}).status()
	}
	if r.inDisruption && result.blocker != nil {
		status = result.blocker.status()
	}
	saysEnough := status.Phase == state.Failed || status.Phase == state.Ready || status.Reason == state.PodRejected
	if slices.Contains(result.overdue, r) && !saysEnough {
		return because(state.TimedOut, "step %s has taken more than %s: %s", result.disruption.Step, result.timeout, status.Message).status()
	}
	return status
}
