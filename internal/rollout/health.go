package rollout

import (
	"fmt"
	"slices"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/health"
	"github.com/hwrules/hwrules/internal/rollout/stage"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// This file connects the phases to package health, which says what a change may not cost a node.

// withLostLabels keeps the rules of a committed disruption matching, whatever it does to their devices.
func (p *Planner) withLostLabels(node Node) Node {
	if disruption := node.State.Disruption; disruption != nil && disruption.Committed && Tainted(node.Node) {
		node.Node = health.WithLostLabels(node.Node, disruption.Before, p.set.Devices)
	}
	return node
}

// noteBefore follows the node until the disruption stops its first pod.
func (e *executor) noteBefore() {
	if e.disruption == nil || e.disruption.Committed {
		return
	}
	var rules []*ruleset.Rule
	for _, r := range e.rules.withDependents(e.rules.inDisruption()) {
		if r.desired != nil && r.rule != nil {
			rules = append(rules, r.rule)
		}
	}
	e.disruption.Before = health.Note(e.node.Node.Node, rules, e.planner.set.Devices)
}

// hadBefore returns what a rule that gets a new revision now will be held to.
func (e *executor) hadBefore(r *ruleState) state.Had {
	switch {
	case r.rule == nil:
		return state.Had{}
	case e.node.committed.exists() && (r.inDisruption || e.node.stoppedAsDependent(r.name)):
		return health.PartOf(e.node.stored.Disruption.Before, r.rule)
	}
	return health.PartOf(health.Note(e.node.Node.Node, []*ruleset.Rule{r.rule}, e.planner.set.Devices), r.rule)
}

// holdTo records the devices that a rule must keep. While its revision is on trial the counts never fall, or a further edit would hide a loss.
func (e *executor) holdTo(r *ruleState, had state.Had) {
	if len(r.progress.Had.Devices) > 0 && e.planner.isOnTrial(e.node, r) {
		had = health.AtLeast(had, r.progress.Had)
	}
	r.progress.Had = had
}

// isOnTrial reports whether a pool that goes by this node is yet to get what it runs of a rule.
func (p *Planner) isOnTrial(node *snapshot, r *ruleState) bool {
	for pool, outcomes := range p.earlierOutcomes(node) {
		if theirs := outcomes[r.name].Revision; pool != onlyPool(node.evaluation.Pools) && (theirs == nil || theirs.ID != r.progress.Revision) {
			return true
		}
	}
	return false
}

func (p *Planner) expectedOf(rules ruleList, r *ruleState, had state.Had) map[string]protocol.Census {
	if r.rule == nil || r.current == nil || len(had.Devices) == 0 {
		return nil
	}
	unbinders := rules.filter(func(r *ruleState) bool { return r.current != nil && health.OnlyTakesDriversAway(r.current) })
	unbinds := !health.BringsDriver(r.current) && slices.Contains(rules.withDependents(unbinders), r)
	return health.Expected(had, r.rule, unbinds, p.set.Devices)
}

// proveChange reports whether a disruption whose rules are ready has left the node as well as it was.
func (e *executor) proveChange(rules ruleList) bool {
	occasion := fmt.Sprint(e.disruption.Began.Unix(), "|", e.disruption.Attempt)
	// One at a time, since each test takes all the free units.
	for _, r := range rules.filter(func(r *ruleState) bool { return r.desired != nil }) {
		// A reset that shares the slot may be what mends the node, and so the tests get another try.
		if e.node.stored.Reset.HasSlot() {
			for _, r := range rules {
				r.progress.Test.Attempt = ""
			}
			r.unproven = &resetFirst
			return false
		}
		had := e.hadBefore(r)
		r.unproven = e.prove(r, e.planner.expectedOf(e.rules, r, had), occasion)
		if r.unproven == nil && !had.Unhealthy {
			r.unproven = e.node.whyUnhealthy(r)
		}
		if r.unproven != nil {
			return false
		}
		e.holdTo(r, had)
	}
	return true
}

// proveStart is proveChange for a node under the start-up taint, which has had nothing to lose.
func (e *executor) proveStart(rules ruleList) bool {
	for _, r := range rules {
		if r.unproven = e.prove(r, nil, "start"); r.unproven == nil {
			r.unproven = e.node.whyUnhealthy(r)
		}
		if r.unproven != nil {
			return false
		}
	}
	return true
}

func (s *snapshot) whyUnhealthy(r *ruleState) *cause {
	if why := evaluate.WhyUnhealthy(r.rule, s.Node.Node); why != "" {
		return &cause{state.Unhealthy, why}
	}
	return nil
}

func (r *ruleState) hasFailedItsTest() bool {
	return r.progress.Test.Failed && r.progress.Test.Revision == r.progress.Revision
}

// forgiveOnRetry lets a person say that a node is as well as it will get. A disruption keeps its own record.
func (e *executor) forgiveOnRetry(r *ruleState) {
	if e.node.retried() {
		if r.progress.Had.Devices = nil; r.progress.Test.Failed {
			r.progress.Test = state.TestResult{}
		}
	}
}

// ailmentOf says what is wrong with a rule whose pod is ready, or returns nil.
func (e *executor) ailmentOf(r *ruleState) *cause {
	switch {
	case r.unproven != nil:
		return r.unproven
	case r.hasFailedItsTest():
		return &cause{state.TestFailed, r.progress.Test.Message}
	case !e.node.up:
		return nil
	}
	return e.node.whyUnhealthy(r)
}

// testNote is the message of a rule that is Ready.
func (r *ruleState) testNote() string {
	switch {
	case r.current == nil || r.current.Test == nil:
		return ""
	case r.progress.Test.Revision == r.progress.Revision:
		return r.progress.Test.Message
	}
	return "its test has not run here, because that takes a disruption or a start-up taint"
}

// fitnessByHealth is for a rule that runs as it is written. A node that was unhealthy before says nothing about an edit.
func (p *Planner) fitnessByHealth(node *snapshot, rules ruleList, r *ruleState) (stage.Fitness, state.Reason) {
	unhealthy := node.whyUnhealthy(r) != nil
	switch {
	case r.hasFailedItsTest():
		return stage.Failing, state.TestFailed
	case health.HasFewer(node.Node.Node, p.expectedOf(rules, r, r.progress.Had)):
		return stage.Failing, state.FewerDevices
	case unhealthy && r.progress.Had.Unhealthy:
		return stage.Excused, state.Unhealthy
	case unhealthy:
		return stage.Failing, state.Unhealthy
	case node.stored.Disruption != nil && slices.Contains(node.stored.Disruption.Dependents, r.name):
		return stage.OnItsWay, ""
	}
	return stage.Proven, ""
}
