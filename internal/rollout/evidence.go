package rollout

import (
	"fmt"
	"slices"

	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/internal/rollout/stage"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// Standing says what the waiting edits mean for a node, and how its rules are doing.
// It goes by the pods, since a node's stored state may be stale, as after a restart of the controller.
func (p *Planner) Standing(in Input) (_ stage.Standing, err error) {
	defer recoverAs(&err)
	node, err := p.observe(in, nil)
	if err != nil {
		return stage.Standing{}, err
	}
	standing := stage.Standing{
		Node: in.Node.Name, Pool: p.OnlyPoolOf(in.Node.Node), Kernel: kernelOf(in.Node.Node), Up: node.up, Scanned: node.scanned, Rescanned: node.rescanned,
		Rules: map[string]stage.RuleStanding{}, Latest: stage.OutcomesOf(node.latest, in.Node.Node), Earlier: p.earlierOutcomes(node),
	}
	rules := chooseIntents(node)
	for _, r := range rules {
		fitness, reason := p.fitnessOf(node, rules, r)
		rule := stage.RuleStanding{Ready: r.ready() && node.up, Fitness: fitness, Reason: reason}
		if r.progress.Running() || node.stoppedAsDependent(r.name) || node.committed.covers(r.name) {
			rule.Revision = r.progress.Revision
		}
		if fitness == stage.Proven && r.pod != nil {
			// Times from a node's clock are only ever compared for equality.
			rule.Mark = fmt.Sprint(r.pod.UID, podstatus.ReadySince(r.pod).Unix(), node.bootID)
		}
		standing.Rules[r.name] = rule
	}
	return standing, nil
}

// earlierOutcomes returns what the node would get under the documents of its own pool, and of each that goes by it, if those lag.
func (p *Planner) earlierOutcomes(node *snapshot) map[string]stage.Outcomes {
	earlier := map[string]stage.Outcomes{}
	own, byViewer := onlyPool(node.evaluation.Pools), map[*viewer]stage.Outcomes{}
	for _, pool := range append([]string{own}, p.watchedBy[own]...) {
		view := p.lagging[pool]
		if view == nil {
			continue
		}
		if byViewer[view.viewer] == nil {
			byViewer[view.viewer] = stage.OutcomesOf(view.evaluate(node.Node.Node, node.history), node.Node.Node)
		}
		earlier[pool] = byViewer[view.viewer]
	}
	return earlier
}

// excuses are the holds that say nothing about an edit.
var excuses = []state.Reason{state.HoldLabel, state.LabelsLost, state.NotScanned, state.EarlierPool, state.DeviceLost}

func (p *Planner) fitnessOf(node *snapshot, rules ruleList, r *ruleState) (stage.Fitness, state.Reason) {
	stored := node.stored.Rules[r.name]
	switch {
	case r.intent == intentSkip:
		return stage.Excused, state.SkipLabel
	case isProven(node, r):
		return p.fitnessByHealth(node, rules, r)
	case r.hold != nil && slices.Contains(excuses, r.hold.reason) && stored.CountedPhase() != state.Failed:
		return stage.Excused, r.hold.reason
	case r.removed():
		return stage.Proven, ""
	case stored.Alert() == state.NeedsPerson:
		return stage.Failing, stored.Reason
	case stored.Health.Alert() == state.NeedsPerson && r.upToDate():
		return stage.Failing, stored.Health.Reason
	case r.hold != nil:
		return stage.Failing, r.hold.reason
	// The edit may be what has taken the node down, but only if it got there.
	case !node.up && (hasBegun(r) || node.stored.Disruption != nil):
		return stage.OnItsWay, state.NodeDown
	case !node.up:
		return stage.Excused, state.NodeDown
	case stored.Alert() == state.Warns || stored.Reason == state.PoolPaused:
		return stage.OnItsWay, stored.Reason
	}
	return stage.OnItsWay, ""
}

// hasBegun reports whether the revision has reached the node. A label alone does not show that, since a node that is down gets labels too.
func hasBegun(r *ruleState) bool {
	return r.upToDate() && (r.progress.HostState != "" || (r.pod != nil && r.pod.Status.StartTime != nil))
}

// isProven reports whether the node runs just what the documents say of a rule, and has finished getting there.
func isProven(node *snapshot, r *ruleState) bool {
	asWritten := r.upToDate() && r.verdict.Revision != nil && r.verdict.Revision.ID == r.desired.ID
	return asWritten && r.ready() && node.up && !node.committed.covers(r.name)
}
