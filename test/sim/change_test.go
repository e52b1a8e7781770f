package sim

import (
	"testing"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

func TestModeSwitchesUnderOneSlot(t *testing.T) {
	s := begin(t, []string{"a", npu})
	n := s.nodes[0]
	s.documents.budget = "0"
	s.setLabel(n, mode, "vm")
	s.settle()
	s.expect("ready while it waits for the slot", n.ready(), []string{"driver", "plugin"})
	s.expect("its mode meanwhile", n.object.Labels[label.ModePrefix+"npu"], "container")

	s.documents.budget = "1"
	s.settle()
	s.expect("deeds", s.deeds(), []string{"n0: check vfio: Done", "n0: evict infer-n0", "n0: displace vfio: Done"})
	s.expect("ready", n.ready(), []string{"sandbox", "vfio"})
	s.expect("its mode", n.object.Labels[label.ModePrefix+"npu"], "vm")

	s.reboot(n)
	s.settle()
	s.expect("the binding after a reboot", n.machine.Loaded["vfio:npu"], "bound")
	s.expect("deeds of restoring it", s.deeds(), []string{})

	s.setLabel(n, mode, "")
	s.settle()
	s.expect("deeds of going back", s.deeds(), []string{"n0: undo vfio: Done", "n0: displace driver: Done"})
	s.checkSettled()
}

func TestSkipComesBeforeTheMode(t *testing.T) {
	s := begin(t, []string{npu})
	n := s.nodes[0]
	s.setLabel(n, mode, "vm")
	s.settle()
	s.deeds()

	s.setLabel(n, "example.com/skip-npu", "true")
	s.setLabel(n, mode, "container")
	s.settle()
	s.expect("pods", len(n.pods), 0)
	s.expect("the binding", n.machine.Loaded["vfio:npu"], "bound")
	s.expectStatus(n, "vfio", state.Skipped, state.SkipLabel, "example.com/skip-npu")

	s.setLabel(n, "example.com/skip-npu", "True")
	s.settle()
	s.expect("deeds once the skip ends", s.deeds(), []string{"n0: undo vfio: Done", "n0: displace driver: Done"})
}

func TestUnplugUnloadsOnlyIfAsked(t *testing.T) {
	for unload, deeds := range map[bool][]string{false: {}, true: {"n0: evict infer-n0", "n0: undo driver: Done"}} {
		s := begin(t, []string{npu})
		s.documents.unload = unload
		s.setLabel(s.nodes[0], npu, "")
		s.settle()
		s.expect("deeds", s.deeds(), deeds)
		s.expect("unloaded", s.nodes[0].machine.Loaded["npu"] == "", unload)
		s.expect("DaemonSets", len(s.daemonSets), 0)
	}
}

func TestGroupWinnerTakesOver(t *testing.T) {
	s := begin(t, []string{conbee})
	s.setLabel(s.nodes[0], "beta", "true")
	s.settle()
	s.expect("deeds", s.deeds(), []string{"n0: evict infer-n0", "n0: displace stick-beta: Done"})
	s.expect("ready", s.nodes[0].ready(), []string{"stick-beta"})
}

func TestOneRebootForAHostState(t *testing.T) {
	for _, stubborn := range []bool{false, true} {
		s := begin(t, []string{"a"})
		n := s.nodes[0]
		n.machine.Stubborn = stubborn
		s.documents.rdmaMode = "exclusive"
		s.settle()
		s.setAnnotation(n, label.RetryAnnotation, "1")
		s.settle()
		s.expect("reboots", n.reboots, 1)
		if stubborn {
			s.expectStatus(n, "rdma.a", state.Failed, state.RebootDidNotHelp, "its one reboot")
			s.expect("tainted", s.tainted(), []string{"n0"})
		} else {
			s.expect("ib_core", n.machine.Loaded["ib_core"], "map[netns_mode:0]")
			s.checkSettled()
		}
	}
}

func TestInstallerRunsOnceABoot(t *testing.T) {
	s := begin(t, nil)
	n := s.nodes[0]
	s.setLabel(n, gpu, "true")
	for range 40 {
		if p := n.podOf("gpu"); p != nil && p.object.Status.InitContainerStatuses != nil {
			s.controller.watchPods(n)
			s.controller.reconcile(n, delivered)
			s.terminate(p)
		}
		s.step(n)
	}
	s.settle()
	s.expect("deeds", s.deeds(), []string{"n0: evict infer-n0", "n0: displace gpu: NeedsInstaller", "n0: install gpu: Done"})

	s.reboot(n)
	s.settle()
	s.expect("deeds after a reboot", s.deeds(), []string{"n0: install gpu: Done"})
	s.expect("ready", n.ready(), []string{"gpu"})
}

func TestReportOfAnEarlierBootIsNotReady(t *testing.T) {
	s := begin(t, []string{npu})
	n := s.nodes[0]
	s.reboot(n)
	s.controller.watchNode(n)
	s.controller.reconcile(n, delivered)
	s.expect("ready", n.ready(), []string{})
	s.settle()
	s.checkSettled()
}

func TestDriftIsRepairedWithoutASlot(t *testing.T) {
	s := begin(t, []string{npu})
	delete(s.nodes[0].machine.Loaded, "npu")
	s.settle()
	s.expect("deeds", s.deeds(), []string{})
	s.checkSettled()
}

func TestRebootIsNotLostWhenTheChangeBeginsAgain(t *testing.T) {
	s := begin(t, []string{"a"})
	n := s.nodes[0]
	s.documents.rdmaMode = "exclusive"
	s.controller.load()
	s.stepUntil(n, func() bool { return n.state().Rules["rdma.a"].RebootedFor != "" })
	s.expect("reboots once one is recorded", n.reboots, 0)
	s.setAnnotation(n, label.RetryAnnotation, "1")
	s.settle()
	s.expect("reboots", n.reboots, 1)
	s.checkSettled()
}

func TestARebootThatWasCalledOffIsNotCountedLater(t *testing.T) {
	s := begin(t, []string{"a"})
	n := s.nodes[0]
	want := func(rdmaMode string, until func() bool) {
		s.documents.rdmaMode = rdmaMode
		s.controller.load()
		s.stepUntil(n, until)
	}
	want("shared", func() bool { return n.state().Rules["rdma.a"].Ready })
	want("exclusive", func() bool { return n.state().Rules["rdma.a"].RebootedFor != "" })
	want("shared", func() bool { return n.machine.Persisted["ib_core"] == n.machine.Loaded["ib_core"] })
	s.reboot(n)
	want("exclusive", func() bool { return n.reboots == 1 })
	s.settle()
	s.checkSettled()
}
