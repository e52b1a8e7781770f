package sim

import (
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// Each test brings about the one moment that a guard of package nodesync is for. The invariants judge what follows.

func TestAPausedLeaderWritesToNoNode(t *testing.T) {
	s := begin(t, []string{npu})
	n := s.nodes[0]
	s.pauseLeader()
	s.setLabel(n, conbee, "true")
	s.wakeFormerLeader(n)
	s.expect("the stick's label", n.object.Labels[label.RulePrefix+"stick"], "")
	s.settle()
	s.checkSettled()
}

func TestAPausedLeaderEvictsNoPod(t *testing.T) {
	s := begin(t, []string{npu})
	n := s.nodes[0]
	s.documents.driverVersion, n.protected = 2, true
	s.settle()
	s.pauseLeader()
	n.protected = false
	s.deeds()
	s.wakeFormerLeader(n)
	s.expect("deeds", s.deeds(), []string{})
	s.settle()
	s.checkSettled()
}

func TestANodeThatChangesWhileItsPodsAreListedIsPlannedAnew(t *testing.T) {
	s := begin(t, []string{npu})
	n := s.nodes[0]
	s.documents.driverVersion = 2
	s.controller.load()
	s.stepUntil(n, func() bool { return len(s.tainted()) > 0 })
	s.setLabel(n, label.Skip, "true")
	s.controller.reconcile(n, overtaken)
	s.settle()
	s.expect("deeds", s.deeds(), []string{})
}

func TestAnOutdatedPodWaitsForItsDaemonSetToBeUpdated(t *testing.T) {
	s := begin(t, []string{conbee})
	n := s.nodes[0]
	// The pod is too young to be replaced, so the node only says that it will be.
	s.terminate(n.podOf("stick"))
	for range 3 {
		s.runKubelet(n)
		s.runDaemonSets(n)
	}
	s.image = "hwrules:2"
	s.restartController()
	s.stepUntil(n, func() bool { return n.state().Rules["stick"].Reason == state.Replacing })

	s.image, s.daemonSetWorkerStalls = "hwrules:3", true
	s.pass(10 * time.Second)
	s.restartController()
	before := n.state()
	s.controller.takeTurn(n)
	// A write to the node would have brought the DaemonSet up to date by itself.
	s.expect("the node's state", n.state(), before)
	s.expect("whether the pod is leaving", n.podOf("stick").object.DeletionTimestamp != nil, true)
}

func TestNoNodeIsLabelledForADaemonSetThatIsRefused(t *testing.T) {
	s := begin(t, []string{npu})
	s.policy.refusesDaemonSets, s.documents.pluginVersion = true, 1
	s.settle()
	s.expectStatus(s.nodes[0], "plugin", state.Held, state.Rejected, "a policy says no")
	s.policy.refusesDaemonSets = false
	s.after(time.Minute)
	s.checkSettled()
}

func TestNoNodeIsLabelledForADaemonSetThatFailsAfterItsDryRun(t *testing.T) {
	s := begin(t, []string{npu})
	n := s.nodes[0]
	before := n.object.Labels[label.RulePrefix+"plugin"]
	s.policy.losesDaemonSets, s.documents.pluginVersion = true, 1
	s.controller.load()
	s.step(n)
	s.expect("the plugin's label", n.object.Labels[label.RulePrefix+"plugin"], before)
	s.policy.losesDaemonSets = false
	s.after(time.Minute)
	s.checkSettled()
}

func TestAGrantDoesNotOutlastItsLeader(t *testing.T) {
	s := begin(t, alike(2, npu)...)
	first, second := s.nodes[0], s.nodes[1]
	s.documents.driverVersion = 2
	s.controller.load()
	s.controller.reconcile(first, landsLate)
	s.inFlight[0].landsBy = s.now.Add(requestLimit)
	s.restartController()
	s.stepUntil(second, func() bool { return len(s.tainted()) > 0 })
	s.pass(requestLimit)
	s.expect("tainted", s.tainted(), []string{second.name})
	s.settle()
	s.checkSettled()
}

func TestTheStoredDocumentsServeWhileNoOthersCanBeStored(t *testing.T) {
	s := begin(t, []string{npu}, nil)
	joining := s.nodes[1]
	s.policy.refusesConfigMaps, s.documents.driverVersion = true, 2
	s.restartController()
	s.setLabel(joining, npu, "true")
	s.settle()
	s.expectRunning("driver", "driver:1", "driver:1")
	s.policy.refusesConfigMaps = false
	s.after(time.Minute)
	s.checkSettled()
}
