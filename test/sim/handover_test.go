package sim

import (
	"testing"

	"github.com/hwrules/hwrules/internal/plan"
	"github.com/hwrules/hwrules/internal/state"
	"github.com/hwrules/hwrules/pkg/label"
)

func TestARuleThatWaitsBehindASkippedOneSaysSoAndHoldsNoSlot(t *testing.T) {
	for _, skippedAt := range []state.Step{"", state.StepLeave} {
		s := begin(t, []string{npu})
		n := s.nodes[0]
		s.documents.unload = true
		s.settle()
		s.setLabel(n, mode, "vm")
		if skippedAt != "" {
			s.stepUntil(n, func() bool { return n.state().Change != nil && n.state().Change.Step == skippedAt })
		}
		s.setLabel(n, label.SkipPrefix+"driver", "true")
		s.settle()
		const says = "driver must leave first, but stays: the node is labelled skip.hwrules.io/driver=true"
		s.expectStatus(n, "vfio", state.Waiting, state.Predecessor, says)
		s.expect("tainted", s.tainted(), []string{})

		forecast, err := s.controller.planner.Forecast(s.controller.input(n))
		s.expect("the forecast's error", err, nil)
		outcomes := map[string]plan.Outcome{}
		for _, outcome := range forecast.Outcomes {
			outcomes[outcome.Rule] = outcome
		}
		s.expect("what plan says of vfio", []string{outcomes["vfio"].To, outcomes["vfio"].Hold.Message}, []string{"", says})

		s.setLabel(n, label.SkipPrefix+"driver", "")
		s.settle()
		s.checkSettled()
	}
}

func TestNoPartOfANewModeStartsBesideAnOldOneThatIsHeld(t *testing.T) {
	s := begin(t, []string{npu})
	n := s.nodes[0]
	s.put(document("Rule", "broken", `when: "true", mode: {npu: vm}, vars: {V: {expression: "'x'", pattern: "[0-9]"}}, %s`, app))
	s.setLabel(n, mode, "vm")
	s.settle()
	s.expectStatus(n, "vfio", state.Waiting, state.Predecessor, "broken is to take its place")
	s.expect("ready", n.ready(), []string{"driver", "plugin"})
	s.expect("deeds", s.deeds(), []string{})
}

func TestAnUnmappedKernelDoesNotOpenAHeldNodeToNewRules(t *testing.T) {
	s := begin(t, []string{npu, conbee})
	n := s.nodes[0]
	s.setLabel(n, label.Hold, "true")
	n.kernel = "7.0.0"
	s.reboot(n)
	s.settle()
	s.setLabel(n, "beta", "true")
	s.settle()
	s.expectStatus(n, "stick-beta", state.Held, state.HoldLabel, "")
	s.expect("ready", n.ready(), []string{"stick"})
}

func TestAHeldNodeGetsTheReplacementOfADriverThatItsKernelLacks(t *testing.T) {
	s := begin(t, []string{conbee})
	n := s.nodes[0]
	old := document("Rule", "old", `when: "true", group: g, driver: {modules: [{name: apex}], kernelMappings: [{regexp: "^6", image: apex}]}`)
	s.put(old)
	s.setLabel(n, label.Hold, "true")
	n.kernel = "7.0.0"
	s.reboot(n)
	s.settle()
	s.put(old + loading("new", "kernelAtLeast('7.0')", 1, "group: g, priority: 1"))
	s.expect("ready", n.ready(), []string{"new", "stick"})
}

func TestAChangeDoesNotWaitForARuleThatWaitsForTheChange(t *testing.T) {
	s := begin(t, nil)
	incumbent := func(when string) string {
		return document("Rule", "one", `when: "%s", driver: {modules: [{name: apex, parameters: {level: 1}}]}, rollout: {unload: true, drain: All}`, when)
	}
	daemon := document("Rule", "daemon", `when: "true", after: [one, two], rollout: {drain: All}, driver: {daemon: {spec: {containers: [{name: main, image: d}]}}}`)
	s.put(incumbent("true") + loading("two", "false", 2, "") + daemon)
	s.put(incumbent("true") + loading("two", "true", 2, "") + daemon)
	s.expectStatus(s.nodes[0], "two", state.Waiting, state.Conflict, "one was there first")
	s.expectStatus(s.nodes[0], "daemon", state.Waiting, state.Dependency, "needs two")
	s.expect("tainted while the daemon could not start again", s.tainted(), []string{})
	s.put(incumbent("false") + loading("two", "true", 2, "") + daemon)
	s.checkSettled()
}

func TestAChangeUnderWayFinishesInTheOldModeIfTheNewOneCannotStart(t *testing.T) {
	s := begin(t, []string{npu})
	n := s.nodes[0]
	s.setAnnotation(n, "example.com/sandbox", "x")
	s.setAnnotation(n, "example.com/version", "2")
	s.stepUntil(n, func() bool { return n.state().Change != nil && n.state().Change.Step == state.StepUndo })
	s.setLabel(n, mode, "vm")
	s.settle()
	s.expect("deeds", s.deeds(), []string{"n0: evict infer-n0", "n0: displace driver: Done"})
	s.expect("ready", n.ready(), []string{"driver", "plugin"})
	s.expect("tainted", s.tainted(), []string{})
}
