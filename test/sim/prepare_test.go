package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// withClosedWindow returns a cluster of pool a at ten past the hour. Its next window opens at twenty past.
func withClosedWindow(t *testing.T, nodes int) scenario {
	s := begin(t, alike(nodes, "a", npu)...)
	s.documents.windowed = true
	s.passUntil(10)
	return s
}

func (s scenario) passUntil(minute time.Duration) {
	s.t.Helper()
	s.after(s.now.Truncate(time.Hour).Add(minute * time.Minute).Sub(s.now))
}

func TestADisruptionBeginsOnlyInAWindowAndFinishesAfterIt(t *testing.T) {
	s := withClosedWindow(t, 2)
	first, second := s.nodes[0], s.nodes[1]
	first.protected = true
	s.documents.driverVersion, s.documents.pluginVersion = 2, 1
	s.settle()
	s.expectStatus(first, "driver", state.Waiting, state.WindowClosed, "opens at 2026-01-01 00:20:00 UTC")
	s.expectRunning("plugin", "plugin:1", "plugin:1")

	s.passUntil(20)
	s.passUntil(26)
	first.protected = false
	s.passUntil(27)
	s.expectRunning("driver", "driver:2", "driver:1")
	s.expectStatus(second, "driver", state.Waiting, state.WindowClosed, "00:40:00")
	s.passUntil(40)
	s.checkSettled()
}

func TestAFailedNodeIsMendedOutsideTheWindow(t *testing.T) {
	s := withClosedWindow(t, 1)
	s.documents.driverVersion = badVersion
	s.passUntil(20)
	s.expect("tainted", s.tainted(), []string{"n0"})
	s.passUntil(30)
	s.documents.driverVersion = 1
	s.settle()
	s.checkSettled()
}

func TestNoUnrelatedChangeJoinsAFailedNodeOutsideTheWindow(t *testing.T) {
	s := withClosedWindow(t, 1)
	n, leaving := s.nodes[0], moduleRule{name: "leaving", module: "l", unload: true}
	s.put(leaving.String())
	s.documents.driverVersion = badVersion
	s.passUntil(20)
	s.passUntil(30)
	s.deeds()

	leaving.off = true
	s.put(leaving.String() + document("Rule", "new", `when: "true", vfio: {device: npu}`))
	s.expectStatus(n, "leaving", state.Waiting, state.WindowClosed, "")
	s.expectStatus(n, "new", state.Waiting, state.WindowClosed, "")
	s.expect("deeds", s.deeds(), []string{})
}

func TestAFailedSwitchOfModeIsTakenBackOutsideTheWindow(t *testing.T) {
	s := withClosedWindow(t, 1)
	n := s.nodes[0]
	s.crashing = map[string]bool{"vfio": true}
	s.setLabel(n, mode, "vm")
	s.settle()
	s.passUntil(20)
	s.passUntil(30)
	s.expect("tainted", s.tainted(), []string{"n0"})
	s.setLabel(n, mode, "")
	s.settle()
	s.checkSettled()
}

func TestANewNodeKeepsItsTaintUntilItIsScannedAndReady(t *testing.T) {
	s := withClosedWindow(t, 1)
	n := s.nodes[0]
	starting := func() bool { return slices.Contains(n.object.Spec.Taints, startupTaint) }
	s.replaceNode(n, 1)
	s.settle()
	s.expect("whether it has the taint unscanned", starting(), true)

	s.crashing = map[string]bool{"sandbox": true}
	for key, value := range map[string]string{mode: "vm", npu: "true", label.Scanned: "true"} {
		s.setLabel(n, key, value)
	}
	s.settle()
	s.expect("ready, though that took a slot and the window is closed", n.ready(), []string{"vfio"})
	s.expect("whether it has the taint while a rule fails", starting(), true)

	s.crashing = nil
	s.settle()
	s.checkSettled()
}

func imageRule(image, rollout string) string {
	return document("Rule", "imaged", `when: "true", driver: {modules: [{name: m}], kernelMappings: [{regexp: ., image: %s}]}, rollout: {drain: All, %s}`, image, rollout)
}

func TestAnImageThatCannotBePulledDrainsNothing(t *testing.T) {
	s := begin(t, nil)
	n := s.nodes[0]
	s.put(imageRule("v1", ""))
	s.put(imageRule(mistypedImage, ""))
	s.expectStatus(n, "imaged", state.Held, state.PullFailed, "image typo cannot be pulled")
	n.offline = true
	s.put(imageRule("v2", ""))
	s.expect("deeds", s.deeds(), []string{})
	s.expect("ready", n.ready(), []string{"imaged"})

	n.offline = false
	s.settle()
	s.checkSettled()
}

func TestTheWorkloadsOfANewModeArePulledBeforeItsDrain(t *testing.T) {
	s := begin(t, []string{npu})
	n := s.nodes[0]
	s.put(document("Rule", "agent", `when: "true", requires: vfio, workload: {spec: {containers: [{name: c, image: %s}]}}`, mistypedImage))
	s.setLabel(n, mode, "vm")
	s.settle()
	s.expectStatus(n, "vfio", state.Held, state.PullFailed, "not drained for agent")
	s.expect("ready", n.ready(), []string{"driver", "plugin"})
}

func TestAPullThatNeverStartsIsReported(t *testing.T) {
	s := begin(t, nil)
	s.put(imageRule("v1", ""))
	s.documents.extra = imageRule("v2", "")
	s.controller.load()
	// The kubelet gets no turn.
	for range 20 {
		s.controller.takeTurn(s.nodes[0])
		s.pass(time.Minute)
	}
	s.expectStatus(s.nodes[0], "imaged", state.Held, state.PullFailed, "has not finished within 10m")
}

func TestAFullNodeIsDrainedWithoutAPull(t *testing.T) {
	s := begin(t, []string{"a"})
	s.put(imageRule("v1", ""))
	s.nodes[0].full, s.documents.budget = true, "0"
	s.put(imageRule("v2", ""))
	writes := s.serial
	s.after(time.Hour)
	s.expect("writes while it waits for its turn", s.serial-writes, 0)
	s.documents.budget = "1"
	s.settle()
	s.checkSettled()
}

func TestAPullThatNeverEndsDoesNotKeepAnInstallerFromRunning(t *testing.T) {
	s := begin(t, []string{"a"})
	n := s.nodes[0]
	installing := func(image string) string {
		return document("Rule", "installed", `when: "true", driver: {installer: {image: %s}}`, image)
	}
	s.put(installing("v1"))
	s.put(installing(mistypedImage))
	s.reboot(n)
	s.settle()
	s.expect("ready", n.ready(), []string{"installed"})
}

func TestJobsMayFinishUntilTheTimeout(t *testing.T) {
	const waits = "timeout: 1h, waitFor: {matchLabels: {app: infer}}"
	for _, finishes := range []bool{true, false} {
		s := begin(t, nil)
		n := s.nodes[0]
		s.put(imageRule("v1", waits))
		s.put(imageRule("v2", waits))
		s.after(50 * time.Minute)
		// A further edit neither ends the wait nor lengthens it.
		s.setAnnotation(n, label.RetryAnnotation, "1")
		s.settle()
		s.expectStatus(n, "imaged", state.Waiting, state.PodsFinishing, "pod ml/infer-n0 may finish until 2026-01-01 01:00")
		s.expect("tainted", s.tainted(), []string{"n0"})

		deeds := []string{"n0: displace imaged: Done"}
		if finishes {
			s.terminate(n.userPod())
			s.runKubelet(n)
			s.after(time.Minute)
		} else {
			s.after(10 * time.Minute)
			deeds = slices.Insert(deeds, 0, "n0: evict infer-n0")
		}
		s.expect("deeds", s.deeds(), deeds)
		s.checkSettled()
	}
}

func TestEachEditOfVirtualFunctionsTakesASlot(t *testing.T) {
	s := begin(t, nil)
	n := s.nodes[0]
	put := func(when bool, sriov string) {
		s.schedule(n)
		s.put(document("Rule", "nic", `when: "%t", driver: {modules: [{name: ice}]}, %s`, when, sriov))
	}
	put(true, "")
	put(true, "sriov: {device: sriov-nic, numVFs: 4}")
	s.expect("functions", n.machine.Loaded["functions:sriov-nic"], "4")
	s.expect("deeds of the first", s.deeds(), []string{"n0: check nic: Done", "n0: evict infer-n0", "n0: displace nic: Done"})
	put(true, "sriov: {device: sriov-nic, numVFs: 8}")
	s.expect("deeds of another number", s.deeds(), []string{"n0: check nic: Done", "n0: evict infer-n0", "n0: displace nic: Done"})
	put(false, "sriov: {device: sriov-nic, numVFs: 8}")
	s.expect("deeds of leaving", s.deeds(), []string{"n0: evict infer-n0", "n0: undo nic: Done"})
}
