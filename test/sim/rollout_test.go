package sim

import (
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

func TestFirstLoadAndWorkloadEditsTakeNoSlot(t *testing.T) {
	s := begin(t, []string{npu}, nil)
	s.expect("ready on the node with the device", s.nodes[0].ready(), []string{"driver", "plugin"})
	s.expect("ready on the other", s.nodes[1].ready(), []string{})

	driverPod := s.nodes[0].podOf("driver")
	s.documents.pluginVersion++
	s.settle()
	s.expect("deeds", s.deeds(), []string{})
	s.expect("the plugin's image", s.nodes[0].podOf("plugin").revision.Workload.Spec.Containers[0].Image, "plugin:1")
	s.expect("the driver's pod is the same", s.nodes[0].podOf("driver") == driverPod, true)
	s.expect("DaemonSets", len(s.daemonSets), 2)
}

func TestDriverChangeGoesNodeByNode(t *testing.T) {
	s := begin(t, alike(2, npu)...)
	s.documents.driverVersion = 2
	s.settle()
	s.expect("deeds", s.deeds(), []string{"n0: evict infer-n0", "n0: displace driver: Done", "n1: evict infer-n1", "n1: displace driver: Done"})
	s.checkSettled()
}

func TestFailedChangeKeepsItsSlot(t *testing.T) {
	ways := map[string]func(scenario){
		"revert": func(s scenario) { s.documents.driverVersion = 1 },
		"skip": func(s scenario) {
			s.documents.budget = "0"
			s.controller.load()
			s.setLabel(s.nodes[0], label.Skip, "true")
		},
	}
	for name, wayOut := range ways {
		t.Run(name, func(t *testing.T) {
			s := begin(t, alike(3, "a", npu)...)
			s.documents.driverVersion = badVersion
			s.settle()
			s.pass(time.Hour)
			s.settle()
			s.expect("nodes", s.reasons("driver"), map[string]int{"Failed ApplyFailed": 1, "Waiting NoSlot": 2})
			s.expect("a waiting node serves on", s.nodes[1].ready(), []string{"driver", "plugin"})
			s.expect("deeds", s.deeds(), []string{"n0: evict infer-n0", "n0: displace driver: Failed"})

			s.setAnnotation(s.nodes[0], label.RetryAnnotation, "1")
			s.settle()
			s.expect("deeds of a retry", s.deeds(), []string{"n0: displace driver: Failed"})

			wayOut(s)
			s.settle()
			s.expect("tainted", s.tainted(), []string{})
			s.expect("the other nodes keep their pods", s.nodes[1].userPod() != nil && s.nodes[2].userPod() != nil, true)
		})
	}
}

func TestBlockedDrainNamesTheBlockerAndBacksOff(t *testing.T) {
	s := begin(t, alike(2, npu)...)
	blocked := s.nodes[0]
	blocked.protected = true
	s.documents.driverVersion = 2
	s.settle()
	s.expectStatus(blocked, "driver", state.Waiting, state.Draining, "PodDisruptionBudget ml/infer allows no eviction of infer-n0")

	s.pass(10 * time.Minute)
	s.settle()
	s.expectStatus(blocked, "driver", state.Waiting, state.DrainTimedOut, "PodDisruptionBudget ml/infer")
	s.expect("it serves on", blocked.ready(), []string{"driver", "plugin"})
	s.expect("the other node had the slot", s.deeds(), []string{"n1: evict infer-n1", "n1: displace driver: Done"})

	blocked.protected = false
	s.pass(10 * time.Minute)
	s.settle()
	s.checkSettled()
}

func TestBudgets(t *testing.T) {
	for _, c := range []struct {
		budget       string
		nodes, slots int
	}{{"2", 5, 2}, {"25%", 3, 1}, {"50%", 5, 2}, {"0", 3, 0}, {"0%", 3, 0}} {
		s := begin(t, alike(c.nodes, "a", npu)...)
		s.documents.budget, s.documents.driverVersion = c.budget, badVersion
		s.settle()
		s.expect("slots of "+c.budget, len(s.tainted()), c.slots)
		if c.slots == 0 {
			s.expectStatus(s.nodes[0], "driver", state.Waiting, state.PoolPaused, "pool a")
		}
	}
}

func TestNodesThatMustNotBeDisruptedSayWhy(t *testing.T) {
	s := begin(t, []string{"a", "b", npu}, []string{npu}, []string{npu}, []string{npu})
	s.setLabel(s.nodes[1], label.Hold, "true")
	s.report(s.nodes[2], false)
	s.documents.driverVersion = 2
	s.settle()
	s.expectStatus(s.nodes[0], "driver", state.Waiting, state.SeveralPools, "pools a and b")
	s.expectStatus(s.nodes[1], "driver", state.Held, state.HoldLabel, label.Hold)
	s.expectStatus(s.nodes[2], "driver", state.Waiting, state.NodeDown, "not Ready")
	s.expect("deeds", s.deeds(), []string{"n3: evict infer-n3", "n3: displace driver: Done"})
}

func TestFailedFirstLoadsStopAtMaxStarting(t *testing.T) {
	s := begin(t, alike(6)...)
	s.documents.driverVersion, s.documents.maxStarting = badVersion, 2
	for _, n := range s.nodes {
		s.setLabel(n, npu, "true")
	}
	s.settle()
	s.expect("nodes", s.reasons("driver"), map[string]int{"Failed ApplyFailed": 2, "Waiting MaxStarting": 4})

	s.documents.driverVersion = 2
	s.settle()
	s.expect("nodes once it is mended", s.reasons("driver"), map[string]int{"Ready": 6})
	s.expect("deeds", s.deeds(), []string{})
}

func TestUpgradeReplacesPodsButNeverADaemon(t *testing.T) {
	s := begin(t, []string{npu, gpu})
	n := s.nodes[0]
	driver, daemon := n.podOf("driver"), n.podOf("gpu")
	s.image = "hwrules:2"
	s.restartController()
	s.settle()
	s.expect("the driver's pod is new", n.podOf("driver") != driver, true)
	s.expect("its revision", n.podOf("driver").revision.ID, driver.revision.ID)
	s.expect("the daemon's pod is the same", n.podOf("gpu") == daemon, true)
	s.expect("deeds", s.deeds(), []string{})
}
