package rollout

import (
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// withFacts returns a rule's progress with its status, and with what people and budgets need to know beside that.
func withFacts(node *snapshot, r *ruleState, progress state.Rule, status state.Status) state.Rule {
	former := node.Node.State.Rules[r.name]
	progress.Status, progress.Wanted = withStoredLog(status, former), wantedOf(node, r)
	progress.Trying = progress.IsOnTrial()

	sameGoal := progress.Revision == former.Revision && progress.Wanted.Revision == former.Wanted.Revision
	if progress.Since = former.Since; !sameGoal || !status.HasReasonOf(former.Status) {
		progress.Since = node.timestamp()
	}
	progress.Health = state.Health{}
	if r.health != nil && r.health.reason != status.Reason {
		progress.Health = state.Health{Status: withStoredLog(r.health.status(), former), Since: node.timestamp()}
		switch r.health.reason {
		case former.Health.Reason:
			progress.Health.Since = former.Health.Since
		case former.Reason:
			progress.Health.Since = former.Since
		}
	}
	return progress
}

// withStoredLog keeps the stored quotation of a log, which may differ at each crash. Each change would cost a write and an Event.
func withStoredLog(status state.Status, former state.Rule) state.Status {
	for _, stored := range []state.Status{former.Status, former.Health.Status} {
		if status.HasReasonOf(stored) && podstatus.DifferOnlyInLog(status.Message, stored.Message) {
			return stored
		}
	}
	return status
}

// wantedOf says what the documents and the node's labels ask of a rule. It leaves out all that only the controller knows,
// such as the API server's refusals, so the command line gets the same answer from the same documents.
func wantedOf(node *snapshot, r *ruleState) state.Wanted {
	leaves := func(why string) state.Wanted {
		if node.hasHoldLabel {
			why += "," + string(state.HoldLabel)
		}
		return state.Wanted{But: why}
	}
	switch verdict := r.verdict; {
	case node.stageHold(r.name) != nil && (verdict == nil || verdict.SkippedBy == ""):
		return state.Wanted{But: string(node.stageHold(r.name).reason)}
	case verdict == nil:
		return leaves("Deleted")
	case verdict.SkippedBy != "":
		return state.Wanted{But: string(state.SkipLabel)}
	case node.labelsLost():
		return state.Wanted{But: string(state.LabelsLost)}
	case verdict.DeviceLost:
		return state.Wanted{But: string(state.DeviceLost)}
	case verdict.Revision == nil:
		return leaves(verdict.Reason.String())
	case verdict.Revision.ID == r.progress.Revision:
		return state.Wanted{}
	}
	wanted := state.Wanted{Revision: r.verdict.Revision.ID, Version: r.verdict.Revision.Version()}
	if node.hasHoldLabel {
		wanted.But = string(state.HoldLabel)
	} else if r.verdict.AwaitsScan {
		wanted.But = string(state.NotScanned)
	}
	return wanted
}

// statusIsCurrent reports whether the stored status of a rule answers what is now asked of it.
func statusIsCurrent(node *snapshot, r *ruleState) bool {
	stored, known := node.Node.State.Rules[r.name]
	if !known {
		return r.removed() && !r.isPassedOver()
	}
	wanted := wantedOf(node, r)
	retryIsDue := node.retried() && stored.Alert() == state.NeedsPerson
	return stored.Wanted.Revision == wanted.Revision && stored.Wanted.But == wanted.But && !retryIsDue
}
