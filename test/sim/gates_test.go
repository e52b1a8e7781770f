package sim

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// pacedRule loads the module npu, which fails at badVersion. A node labelled "bad" gets that version, and any other the given one.
func pacedRule(version int, more string) string {
	return document("Rule", "paced", `when: "true", vars: {V: {expression: "label('bad') == 'true' ? '%d' : '%d'", pattern: "[0-9]"}},
  driver: {modules: [{name: npu, parameters: {version: $(V)}}]}, rollout: {maxStarting: 1, drain: All}, %s`, badVersion, version, more)
}

// withOneFailedNode has n0 ready and n1 failed, so that maxStarting of the rule "paced" is used up.
func withOneFailedNode(t *testing.T, base moduleRule, more string) scenario {
	s := begin(t, []string{"good"}, []string{"bad", label.Skip})
	s.put(base.String() + pacedRule(1, more))
	s.setLabel(s.nodes[1], label.Skip, "")
	s.settle()
	s.expect("reasons", s.reasons("paced"), map[string]int{"Ready": 1, "Failed ApplyFailed": 1})
	s.setLabel(s.nodes[1], label.Hold, "true")
	return s
}

func TestResumingIsNotStarting(t *testing.T) {
	base := moduleRule{name: "base", module: "a"}
	s := withOneFailedNode(t, base, "requires: base")
	base.level++
	s.put(base.String() + pacedRule(1, "requires: base"))
	s.expect("ready", s.nodes[0].ready(), []string{"base", "paced"})
	s.expect("tainted", s.tainted(), []string{})
}

func TestARuleEditedDuringADisruptionJoinsOnlyWithinMaxStarting(t *testing.T) {
	for _, more := range []string{"", "requires: base"} {
		base := moduleRule{name: "base", module: "a"}
		s := withOneFailedNode(t, base, more)
		n := s.nodes[0]
		former := n.state().Rules["paced"].Revision
		base.level++
		s.documents.extra = base.String() + pacedRule(1, more)
		s.controller.load()
		s.stepUntil(n, func() bool { return n.state().Disruption != nil && n.state().Disruption.Step == state.StepApply })

		s.put(base.String() + pacedRule(2, more))
		s.expect("its revision", n.state().Rules["paced"].Revision, former)
		s.expectStatus(n, "paced", state.Waiting, state.MaxStarting, "maxStarting")
		s.expect("ready", n.ready(), []string{"base", "paced"})
		s.expect("tainted", s.tainted(), []string{})
	}
}

const daemonDriver = `driver: {daemon: {spec: {containers: [{name: d, image: one}]}}}`

func TestADaemonThatIsStoppedForAnotherRuleTakesItsEditOnlyWithinMaxStarting(t *testing.T) {
	s := begin(t, alike(2, "a")...)
	s.documents.budget = "2"
	base := moduleRule{name: "base", module: "a"}
	daemon := document("Rule", "daemon", `when: "true", requires: base, rollout: {maxStarting: 1}, %s`, daemonDriver)
	s.put(base.String() + daemon)
	former := s.nodes[0].state().Rules["daemon"].Revision
	base.level++
	s.documents.extra = base.String() + daemon
	s.controller.load()
	for _, n := range s.nodes {
		s.stepUntil(n, func() bool { return n.state().Disruption != nil && n.state().Disruption.Step == state.StepApply })
	}

	s.documents.extra = base.String() + strings.Replace(daemon, "one", "two", 1)
	s.controller.load()
	for _, n := range s.nodes {
		s.step(n)
		s.expect("the daemon's target on "+n.name, n.state().Disruption.Targets["daemon"], former)
	}
	s.settle()
	s.expect("reasons", s.reasons("daemon"), map[string]int{"Ready": 2})
	s.expect("whether the edit has arrived", s.nodes[0].state().Rules["daemon"].Revision != former, true)
}

func TestARuleAtItsRevisionLimitCanBeEdited(t *testing.T) {
	s := begin(t, alike(2*budget.MaxRevisions)...)
	for i, n := range s.nodes {
		s.setLabel(n, "rack", fmt.Sprint(i/2))
	}
	for _, image := range []string{"one:$(R)", "two:$(R)", "three"} {
		s.put(document("Rule", "racks", `when: "true", vars: {R: {expression: "label('rack')", pattern: "[0-9]+"}},
  workload: {spec: {containers: [{name: c, image: "%s"}]}}`, image))
		s.expect("reasons with "+image, s.reasons("racks"), map[string]int{"Ready": len(s.nodes)})
	}
	s.expect("DaemonSets", len(s.daemonSets), 1)
}
