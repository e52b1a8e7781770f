package sim

import (
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/pkg/label"
)

func TestDriverThatTakesItsNodeDownStopsAtMaxStarting(t *testing.T) {
	s := begin(t, alike(6)...)
	s.documents.maxStarting, s.crashing = 2, map[string]bool{"driver": true}
	for _, n := range s.nodes {
		s.setLabel(n, npu, "true")
	}
	for range 3 {
		s.settle()
		for _, n := range s.nodes {
			s.report(n, n.podOf("driver") == nil)
		}
	}
	s.settle()
	s.expect("nodes", s.reasons("driver"), map[string]int{"Waiting NodeDown": 2, "Waiting MaxStarting": 4})
}

func TestDriverThatBreaksItsDependentStopsTheRollout(t *testing.T) {
	s := begin(t, alike(3, npu)...)
	s.documents.driverVersion, s.crashing = 2, map[string]bool{"plugin": true}
	s.settle()
	s.pass(time.Hour)
	s.settle()
	s.expect("plugins", s.reasons("plugin"), map[string]int{"Failed TimedOut": 1, "Ready": 2})
	s.expect("tainted", s.tainted(), []string{"n0"})

	s.documents.driverVersion, s.crashing = 1, nil
	s.settle()
	s.checkSettled()
}

func TestSkipKeepsTheSlotUntilTheHostIsNoLongerBeingChanged(t *testing.T) {
	s := begin(t, []string{npu})
	n := s.nodes[0]
	s.documents.driverVersion = 2
	s.controller.load()
	for range 100 {
		s.controller.takeTurn(n)
		if len(n.pods) > 0 && n.pods[0].task != nil && n.pods[0].task.Operation == render.Displace {
			break
		}
		s.runDaemonSets(n)
		s.runKubelet(n)
		s.pass(time.Second)
	}

	s.setLabel(n, label.Skip, "true")
	for range 5 {
		s.controller.takeTurn(n)
	}
	s.expect("tainted while the pod stops", s.tainted(), []string{"n0"})
	s.pass(3 * time.Minute)
	s.controller.takeTurn(n)
	s.expect("tainted once it has hung past its grace", s.tainted(), []string{})
}

func TestFailedInstallerRunsAgainAfterAPause(t *testing.T) {
	s := begin(t, nil)
	s.nodes[0].machine.InstallerFails = true
	s.setLabel(s.nodes[0], gpu, "true")
	s.settle()
	s.nodes[0].machine.InstallerFails = false
	s.pass(time.Minute)
	s.settle()
	s.expect("deeds", s.deeds(), []string{"n0: evict infer-n0", "n0: displace gpu: NeedsInstaller", "n0: install gpu: Failed"})
	s.pass(5 * time.Minute)
	s.settle()
	s.expect("deeds later", s.deeds(), []string{"n0: install gpu: Done"})
}

func TestAGrantThatLandsLateKeepsItsSlotMeanwhile(t *testing.T) {
	s := begin(t, alike(2, npu)...)
	first, second := s.nodes[0], s.nodes[1]
	s.documents.driverVersion = 2
	s.controller.load()
	s.controller.reconcile(first, landsLate)
	s.step(second)
	s.expect("tainted while the grant is on its way", s.tainted(), []string{})

	s.pass(requestLimit)
	s.expect("tainted once it has landed", s.tainted(), []string{first.name})
	s.settle()
	s.checkSettled()
}
