package sim

import (
	"testing"

	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

var brokenVMRule = document("Rule", "broken", `when: "true", mode: {npu: vm}, vars: {V: {expression: "'x'", pattern: "[0-9]"}}, %s`, app)

func TestARuleThatWaitsBehindASkippedOneSaysSoAndHoldsNoSlot(t *testing.T) {
	for _, skippedAt := range []state.Step{"", state.StepLeave} {
		s := begin(t, []string{npu})
		n := s.nodes[0]
		s.documents.unload = true
		s.put(daemonAfter("driver, vfio"))
		s.setLabel(n, mode, "vm")
		if skippedAt != "" {
			s.stepUntil(n, func() bool { return n.state().Disruption != nil && n.state().Disruption.Step == skippedAt })
		}
		s.setLabel(n, label.SkipPrefix+"driver", "true")
		s.settle()
		const says = "driver must leave first, but stays: the node is labelled skip.hwrules.io/driver=true"
		s.expectStatus(n, "vfio", state.Waiting, state.Predecessor, says)
		s.expect("tainted", s.tainted(), []string{})

		forecast := s.forecast(n.object, n.podObjects())
		outcomes := map[string]rollout.Outcome{}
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
	s.put(brokenVMRule)
	s.setLabel(n, mode, "vm")
	s.settle()
	s.expectStatus(n, "vfio", state.Waiting, state.Predecessor, "broken is to take its place")
	s.expect("ready", n.ready(), []string{"driver", "plugin"})
	s.expect("deeds", s.deeds(), []string{})
}

func TestAChangeUnderWayFinishesInTheOldModeIfTheNewOneCannotStart(t *testing.T) {
	s := begin(t, []string{npu})
	n := s.nodes[0]
	s.setAnnotation(n, "example.com/sandbox", "x")
	s.setAnnotation(n, "example.com/version", "2")
	s.stepUntil(n, func() bool { return n.state().Disruption != nil && n.state().Disruption.Step == state.StepUndo })
	s.setLabel(n, mode, "vm")
	s.settle()
	s.expect("deeds", s.deeds(), []string{"n0: evict infer-n0", "n0: displace driver: Done"})
	s.expect("ready", n.ready(), []string{"driver", "plugin"})
	s.expect("tainted", s.tainted(), []string{})
}

func TestARuleOfBothModesCanChangeWhileTheSwitchIsHeld(t *testing.T) {
	s := begin(t, []string{npu})
	n := s.nodes[0]
	common := moduleRule{name: "common", module: "c", more: "mode: {npu: [container, vm]}"}
	s.put(common.String() + brokenVMRule)
	s.setLabel(n, mode, "vm")
	s.settle()
	common.level++
	s.put(common.String() + brokenVMRule)
	s.expect("ready", n.ready(), []string{"common", "driver", "plugin"})
	s.expect("its level", n.machine.Loaded["c"], "map[level:1]")
}

func TestADependentOfAHeldRuleStillLeavesWithAnotherRequirement(t *testing.T) {
	s := begin(t, []string{npu})
	n := s.nodes[0]
	nic := moduleRule{name: "nic", module: "nic", unload: true}
	others := document("Rule", "user", `when: "true", requires: [driver, nic], %s`, app) + brokenVMRule
	s.put(nic.String() + others)
	s.setLabel(n, mode, "vm")
	s.settle()
	s.expect("ready while held", n.ready(), []string{"driver", "nic", "plugin", "user"})
	nic.off = true
	s.put(nic.String() + others)
	s.expect("ready", n.ready(), []string{"driver", "plugin"})
	s.expect("tainted", s.tainted(), []string{})
}
