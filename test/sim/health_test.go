package sim

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

func beginWithCards(t *testing.T, nodes ...[]string) scenario {
	s := begin(t, nodes...)
	s.fitCards(s.nodes...)
	s.settle()
	s.deeds()
	return s
}

// withCanary has the nodes n0, a canary, and n1.
func withCanary(t *testing.T) (s scenario, canary, production *node) {
	s = beginWithCards(t, []string{npu, "canary"}, []string{npu, "a"})
	s.documents.staged = true
	s.settle()
	return s, s.nodes[0], s.nodes[1]
}

func (s scenario) editDriver(version int) {
	s.documents.driverVersion = version
	s.settle()
}

// outlastSoak reports whether the node has the driver's version 2 after that.
func (s scenario) outlastSoak(n *node) bool {
	for range 3 {
		s.pass(soak)
		s.settle()
	}
	return strings.Contains(n.machine.Loaded["npu"], "version:2")
}

func (s scenario) expectReset(n *node, reason state.Reason, says string) {
	s.t.Helper()
	if got := n.state().Reset; got == nil || got.Reason != reason || !strings.Contains(got.Message, says) {
		s.t.Errorf("the reset on %s is %+v; want %q, saying %q", n.name, got, reason, says)
	}
}

func (s scenario) reset(n *node, address string) {
	s.setAnnotation(n, label.ResetAnnotation, address)
	s.settle()
}

func TestAChangeEndsWithACountAndATest(t *testing.T) {
	s := beginWithCards(t, []string{npu})
	n := s.nodes[0]
	s.expectStatus(n, "plugin", state.Ready, state.Verified, "its test has not run here")
	s.editDriver(2)
	s.expect("deeds", s.deeds(), []string{"n0: evict infer-n0", "n0: displace driver: Done", "n0: verify driver: Done", "n0: verify plugin: Done", "n0: test plugin: Done"})
	s.expectStatus(n, "plugin", state.Ready, state.Verified, "its test has passed")
	s.checkSettled()
}

func TestABadChangeNeverLeavesItsCanary(t *testing.T) {
	for name, c := range map[string]struct {
		harm   func(scenario, *node)
		rule   string
		reason state.Reason
	}{
		"a card without its driver": {func(_ scenario, n *node) { n.cards[1].dropsFor = "2" }, "driver", state.FewerDevices},
		"a Faulty card":             {func(_ scenario, n *node) { n.cards[0].faulty = true }, "driver", state.FewerDevices},
		"no card left to match":     {func(s scenario, n *node) { s.setLabel(n, npu, "") }, "driver", state.FewerDevices},
		"a failed test":             {func(_ scenario, n *node) { n.cards[1].miscounts = true }, "plugin", state.TestFailed},
		"a monitor's alarm":         {func(s scenario, n *node) { s.setAlarm(n, true) }, "driver", state.Unhealthy},
	} {
		t.Run(name, func(t *testing.T) {
			s, canary, production := withCanary(t)
			s.documents.driverVersion = 2
			s.controller.load()
			s.stepUntil(canary, func() bool { return canary.state().Disruption != nil && canary.state().Disruption.Committed })
			c.harm(s, canary)
			s.expect("whether production has the edit", s.outlastSoak(production), false)
			s.expectStatus(canary, c.rule, state.Failed, c.reason, "")
			s.expect("tainted", s.tainted(), []string{"n0"})

			s.setAlarm(canary, false)
			s.mendCards(canary)
			s.expect("whether production has it once the canary is mended", s.outlastSoak(production), true)
			s.checkSettled()
		})
	}
}

func TestALaterLossOnlyStopsTheSoak(t *testing.T) {
	for name, harm := range map[string]func(scenario, *node){
		"a Faulty card":     func(_ scenario, n *node) { n.cards[1].faulty = true },
		"a monitor's alarm": func(s scenario, n *node) { s.setAlarm(n, true) },
	} {
		t.Run(name, func(t *testing.T) {
			s, canary, production := withCanary(t)
			s.editDriver(2)
			harm(s, canary)
			s.settle()
			s.expect("whether production has the edit", s.outlastSoak(production), false)
			s.expect("tainted", s.tainted(), []string{})
			s.expect("ready on the canary", canary.ready(), []string{"driver", "plugin"})

			s.setAlarm(canary, false)
			s.setAnnotation(canary, label.RetryAnnotation, "1")
			s.expect("whether production has it after a retry", s.outlastSoak(production), true)
		})
	}
}

func TestWhatWasSickBeforeAChangeIsNotHeldAgainstIt(t *testing.T) {
	s := beginWithCards(t, []string{npu})
	n := s.nodes[0]
	n.cards[1].faulty = true
	s.setAlarm(n, true)
	s.settle()
	s.editDriver(2)
	s.expect("tainted", s.tainted(), []string{})
	s.expectStatus(n, "driver", state.Failed, state.Unhealthy, "healthy is false")
}

func TestSkippingAFailedCanaryDoesNotPromoteItsEdit(t *testing.T) {
	s, canary, production := withCanary(t)
	canary.cards[1].miscounts = true
	s.editDriver(2)
	for _, value := range []string{"true", ""} {
		s.setLabel(canary, label.Skip, value)
		s.settle()
	}
	s.expect("tainted", s.tainted(), []string{})
	s.expect("whether production has the edit", s.outlastSoak(production), false)
	s.setAnnotation(canary, label.RetryAnnotation, "1")
	s.expect("whether it has after a retry", s.outlastSoak(production), true)
}

func TestATestThatHangsEndsAtItsTimeLimit(t *testing.T) {
	s := beginWithCards(t, []string{npu})
	n := s.nodes[0]
	s.documents.driverVersion = 2
	s.controller.load()
	s.stepUntil(n, func() bool { return slices.Contains(s.log, "n0: verify plugin: Done") })
	n.taskTime = time.Hour
	s.settle()
	s.expectStatus(n, "plugin", state.Starting, state.Testing, "is running the test")
	s.expect("its pod's deadline", *n.pods[len(n.pods)-1].object.Spec.ActiveDeadlineSeconds, int64(600))
	s.pass(11 * time.Minute)
	s.settle()
	s.expectStatus(n, "plugin", state.Failed, state.TestFailed, "has not finished within 10m")
}

func TestANewNodeKeepsItsStartUpTaintUntilItsTestHasPassed(t *testing.T) {
	s := beginWithCards(t, []string{npu})
	n := s.nodes[0]
	n.cards[0].miscounts = true
	s.replaceNode(n, 1)
	s.setLabel(n, npu, "true")
	s.setLabel(n, label.Scanned, "true")
	s.settle()
	s.expectStatus(n, "plugin", state.Failed, state.TestFailed, "the sum is wrong")
	s.expect("taints", n.object.Spec.Taints, []corev1.Taint{startupTaint})
	s.mendCards(n)
	s.settle()
	s.checkSettled()
}

func TestAResetEvictsOnlyTheDevicesUser(t *testing.T) {
	s := beginWithCards(t, []string{npu})
	n := s.nodes[0]
	n.cards[0].faulty, n.cards[1].faulty = true, true
	s.reset(n, cardAddress(1))
	s.expect("deeds for a free card", s.deeds(), []string{"n0: inspect device: Done", "n0: reset device: Done", "n0: verify plugin: Done", "n0: test plugin: Done"})
	s.reset(n, cardAddress(0))
	s.expect("deeds for a held one", s.deeds(), []string{
		"n0: inspect device: Done", "n0: reset device: NeedsSlot", "n0: evict infer-n0", "n0: reset device: Done", "n0: verify plugin: Done", "n0: test plugin: Done",
	})
	s.expectReset(n, state.Verified, "the device is reset")
	s.expect("the annotation", n.object.Annotations[label.ResetAnnotation], "")
	s.pass(2 * time.Hour)
	s.settle()
	s.expect("resets", []int{n.cards[0].resets, n.cards[1].resets}, []int{1, 1})
	s.expect("what is left of them", n.state().Reset, (*state.Reset)(nil))
	s.checkSettled()
}

func TestAResetFreesItsSlotWhateverComesOfIt(t *testing.T) {
	for says, c := range map[string]struct {
		prepare func(scenario, *node)
		address string
		// tainted says that it gets as far as a slot.
		tainted, faulty bool
	}{
		"no such device":   {func(scenario, *node) {}, "0000:77:00.0", false, false},
		"no controller":    {func(s scenario, n *node) { happenings["run bare pods"](s.world, n, 0) }, cardAddress(0), false, false},
		"has not helped":   {func(_ scenario, n *node) { n.cards[0].lasting = true }, cardAddress(0), true, true},
		"stays out until":  {func(_ scenario, n *node) { n.cards[0] = card{faulty: true, miscounts: true} }, cardAddress(0), true, true},
		"the sum is wrong": {func(_ scenario, n *node) { n.cards[1].miscounts = true }, cardAddress(0), true, false},
		"its users are unknown": {func(s scenario, n *node) {
			s.setLabel(n, npu, "")
			s.settle()
		}, cardAddress(0), false, false},
		"PodDisruptionBudget": {func(_ scenario, n *node) { n.protected = true }, cardAddress(0), true, false},
		"more than 10m0s":     {func(_ scenario, n *node) { n.machine.Hangs = protocol.CommandReset }, cardAddress(0), true, false},
	} {
		t.Run(says, func(t *testing.T) {
			s := beginWithCards(t, []string{npu})
			n := s.nodes[0]
			c.prepare(s, n)
			s.events = nil
			s.reset(n, c.address)
			s.pass(11 * time.Minute)
			s.settle()
			s.expectReset(n, state.ResetFailed, says)
			s.expect("whether it took a slot", slices.Contains(s.events, "SlotTaken"), c.tainted)
			s.expect("whether an Event tells of it", slices.Contains(s.events, "ResetFailed"), true)
			s.expect("whether the card is Faulty", n.cards[0].faulty, c.faulty)
			s.expect("tainted", s.tainted(), []string{})
		})
	}
}

func TestResetsAndChangesShareThePoolsSlots(t *testing.T) {
	s := beginWithCards(t, alike(3, npu, "a")...)
	s.nodes[0].protected = true
	s.reset(s.nodes[0], cardAddress(0))
	s.reset(s.nodes[1], cardAddress(0))
	s.editDriver(2)
	s.expect("tainted", s.tainted(), []string{"n0"})
	s.expectStatus(s.nodes[0], "driver", state.Starting, state.Resetting, "")
	s.expectReset(s.nodes[1], state.NoSlot, "")
	s.expectStatus(s.nodes[2], "driver", state.Waiting, state.NoSlot, "")

	// Removing the annotation takes the request back.
	s.nodes[0].protected = false
	s.reset(s.nodes[0], "")
	s.expect("resets", []int{s.nodes[0].cards[0].resets, s.nodes[1].cards[0].resets}, []int{0, 1})
	s.checkSettled()
}

func TestAResetWaitsForItsWindowUnlessItIsUrgent(t *testing.T) {
	s := beginWithCards(t, []string{npu, "a"})
	n := s.nodes[0]
	s.documents.windowed = true
	s.pass(s.now.Truncate(20 * time.Minute).Add(30 * time.Minute).Sub(s.now))
	s.reset(n, cardAddress(0))
	s.expectReset(n, state.WindowClosed, "")
	s.setAnnotation(n, label.NowAnnotation, "1")
	s.settle()
	s.expectReset(n, state.Verified, "")
}

func TestAResetCanMendAChangeThatHasFailed(t *testing.T) {
	s := beginWithCards(t, []string{npu})
	n := s.nodes[0]
	s.documents.driverVersion = 2
	s.controller.load()
	s.stepUntil(n, func() bool { return n.state().Disruption != nil && n.state().Disruption.Committed })
	n.cards[1].faulty = true
	s.settle()
	s.expectStatus(n, "driver", state.Failed, state.FewerDevices, "")
	s.reset(n, cardAddress(1))
	s.checkSettled()
}

func TestAFurtherEditHidesNoLoss(t *testing.T) {
	s, canary, production := withCanary(t)
	s.editDriver(2)
	canary.cards[1].dropsFor = "2"
	s.settle()
	s.documents.pluginVersion, s.documents.built = 7, true
	s.settle()
	s.outlastSoak(production)
	s.expect("what production has done", slices.DeleteFunc(s.deeds(), func(deed string) bool { return !strings.HasPrefix(deed, "n1:") }), []string{})
}

func TestACardThatDiedBetweenEditsHoldsUpNone(t *testing.T) {
	s, canary, production := withCanary(t)
	s.editDriver(2)
	s.expect("whether production has the first edit", s.outlastSoak(production), true)
	canary.cards[1].faulty = true
	s.settle()
	s.editDriver(1)
	s.expect("whether it still has that after the second", s.outlastSoak(production), false)
}

func TestAFailedTestRunsAgainOnlyWhenAsked(t *testing.T) {
	s, canary, production := withCanary(t)
	canary.cards[1].miscounts = true
	s.editDriver(2)
	canary.cards[1].miscounts = false
	for _, on := range []bool{true, false} {
		s.setAlarm(canary, on)
		s.settle()
	}
	s.expect("whether production has the edit", s.outlastSoak(production), false)
	s.reset(canary, cardAddress(1))
	s.expect("whether it has after a reset", s.outlastSoak(production), true)
}

func TestAResetThatTakesItsNodeDownIsNotRepeated(t *testing.T) {
	s := beginWithCards(t, []string{npu})
	n := s.nodes[0]
	s.setAnnotation(n, label.ResetAnnotation, cardAddress(1))
	s.stepUntil(n, func() bool { return n.cards[1].resets == 1 })
	s.report(n, false)
	s.settle()
	s.reboot(n)
	s.report(n, true)
	s.settle()
	s.expect("resets", n.cards[1].resets, 1)
	s.expectReset(n, state.ResetFailed, "has rebooted")
	s.expect("tainted", s.tainted(), []string{})
}

func TestARuleMayFreeADeviceForItsDependent(t *testing.T) {
	s := beginWithCards(t, []string{npu})
	n := s.nodes[0]
	for _, driver := range []string{"{modules: [{name: npu}]}", "{remove: [npu]}"} {
		s.documents.extra = document("Rule", "raw", `when: "hasDevice('npu')", requires: clear, expose: {device: npu}`) +
			document("Rule", "clear", `when: "hasDevice('npu')", driver: %s`, driver)
		s.controller.load()
		if strings.Contains(driver, "remove") {
			s.stepUntil(n, func() bool { return n.state().Disruption != nil && n.state().Disruption.Committed })
			n.cards[0].dropsFor, n.cards[1].dropsFor = anyVersion, anyVersion
		}
		s.settle()
	}
	s.expect("cards with a driver", n.census().Bound, 0)
	s.expect("tainted", s.tainted(), []string{})
	s.expect("ready", n.ready(), []string{"clear", "driver", "plugin", "raw"})
}
