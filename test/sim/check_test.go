package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/rollout/state"
)

func TestANodeIsNotDrainedForAModeThatItsHardwareRulesOut(t *testing.T) {
	s := begin(t, []string{npu}, []string{npu})
	unsuitable, other := s.nodes[0], s.nodes[1]
	unsuitable.machine.RefusesVFIO = true
	s.setLabel(unsuitable, mode, "vm")
	s.settle()
	s.expect("deeds", s.deeds(), []string{"n0: check vfio: Failed"})
	s.expectStatus(unsuitable, "vfio", state.Held, state.Unsuitable, "virtual functions")
	s.expect("what stays ready", unsuitable.ready(), []string{"driver", "plugin"})

	// The pool's one slot is still free.
	s.setLabel(other, mode, "vm")
	s.settle()
	s.expect("ready on the other node", other.ready(), []string{"sandbox", "vfio"})
	s.deeds()

	unsuitable.machine.RefusesVFIO = false
	s.pass(6 * time.Minute)
	s.settle()
	s.expect("deeds once it is mended", s.deeds(), []string{"n0: check vfio: Done", "n0: evict infer-n0", "n0: displace vfio: Done"})
	s.checkSettled()
}

func TestACheckRunsOnlyOnceThereIsASlotAndIsRenewed(t *testing.T) {
	s := begin(t, []string{npu, "a"})
	n := s.nodes[0]
	s.documents.budget = "0"
	s.setLabel(n, mode, "vm")
	s.settle()
	s.expect("deeds in a paused pool", s.deeds(), []string{})

	s.documents.budget = "1"
	s.controller.load()
	s.stepUntil(n, func() bool { return slices.Contains(s.log, "n0: check vfio: Done") })
	s.documents.budget = "0"
	s.controller.load()
	s.settle()
	s.deeds()

	n.machine.RefusesVFIO = true
	s.pass(2 * time.Hour)
	s.documents.budget = "1"
	s.settle()
	s.expect("deeds two hours later", s.deeds(), []string{"n0: check vfio: Failed"})
}

func otherRule(version int) string {
	return document("Rule", "other", `when: "label('other') == 'true'", driver: {modules: [{name: other, parameters: {version: %d}}]}, rollout: {drain: All}`, version)
}

func TestARuleIsCheckedBeforeItJoinsADisruption(t *testing.T) {
	s := begin(t, []string{npu, "other"})
	n := s.nodes[0]
	s.put(otherRule(1))
	n.machine.RefusesVFIO = true
	s.documents.extra = otherRule(2)
	s.controller.load()
	s.stepUntil(n, func() bool { return n.state().Disruption != nil && n.state().Disruption.Committed })
	s.setLabel(n, mode, "vm")
	s.settle()
	s.expectStatus(n, "vfio", state.Held, state.Unsuitable, "virtual functions")
	s.expect("ready", n.ready(), []string{"driver", "other", "plugin"})
}

func TestACheckedNodeKeepsItsSlotWhenAnotherRuleIsEdited(t *testing.T) {
	s := begin(t, []string{npu, "other"}, []string{npu})
	s.put(otherRule(1))
	for _, n := range s.nodes {
		n.protected = true
		s.setLabel(n, mode, "vm")
		s.settle()
	}
	s.put(otherRule(2))
	s.expect("tainted", s.tainted(), []string{"n0"})
}

func TestACheckThatNeverEndsIsReported(t *testing.T) {
	s := begin(t, []string{npu})
	n := s.nodes[0]
	s.setLabel(n, mode, "vm")
	s.stepUntil(n, func() bool { return n.state().Rules["vfio"].Reason == state.Pulling })
	// The kubelet gets no further turn.
	for range 20 {
		s.controller.takeTurn(n)
		s.pass(time.Minute)
	}
	s.expectStatus(n, "vfio", state.Failed, state.PodFailing, "has not finished within 10m")
}

func TestARuleThatOnceLoadedDrainsNothingOnceItOnlyVerifies(t *testing.T) {
	host := func(verifyOnly bool, module string) string {
		return document("Rule", "host", `when: "true", driver: {verifyOnly: %t, modules: [{name: %s}]}, rollout: {drain: All}`, verifyOnly, module)
	}
	s := begin(t, []string{"a"})
	n := s.nodes[0]
	n.machine.Loaded["two"] = "map[]"
	s.put(host(false, "one"))
	s.put(host(true, "one"))
	s.schedule(n)
	s.deeds()
	s.put(host(true, "two"))
	s.expect("ready", n.ready(), []string{"host"})
	s.expect("deeds", s.deeds(), []string{})
}

func TestARuleThatOnlyVerifiesDrainsNothing(t *testing.T) {
	verifying := func(when, module string) string {
		return document("Rule", "host", `when: "%s", driver: {verifyOnly: true, modules: [{name: %s}]}, rollout: {drain: All, unload: true}`, when, module)
	}
	s := begin(t, []string{"a"})
	n := s.nodes[0]
	n.machine.Loaded["one"], n.machine.Loaded["two"] = "map[]", "map[]"
	for _, module := range []string{"one", "two"} {
		s.put(verifying("true", module))
		s.expect("ready", n.ready(), []string{"host"})
	}
	s.put(verifying("false", "two"))
	s.expect("ready once it has left", n.ready(), []string{})
	s.expect("deeds", s.deeds(), []string{"n0: undo host: Done"})
}
