package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// withStages has the canary n0, and n1 and n2 in the pool after it.
func withStages(t *testing.T) (s scenario, canary, later *node) {
	s = begin(t, []string{"canary", npu}, []string{"a", npu}, []string{"a", npu})
	s.documents.staged = true
	s.settle()
	return s, s.nodes[0], s.nodes[1]
}

func (s scenario) after(d time.Duration) {
	s.t.Helper()
	s.pass(d)
	s.settle()
}

// expectRunning wants each node's pod of a rule to be of this edition, in order.
func (s scenario) expectRunning(rule string, want ...string) {
	s.t.Helper()
	var got []string
	for _, n := range s.nodes {
		edition := ""
		if p := n.podOf(rule); p != nil {
			edition = editionOf(n, p.revision)
		}
		got = append(got, edition)
	}
	s.expect("the editions of "+rule, got, want)
}

// waits says why each edit waits.
func (w *world) waits() (lines []string) {
	for name, pool := range w.stages().Pools {
		for _, edit := range pool.Waiting {
			lines = append(lines, fmt.Sprintf("%s for pool %q: %s", edit.Edition, name, edit.Wait.Message))
		}
	}
	slices.Sort(lines)
	return lines
}

func (s scenario) expectBlocker(says string) {
	s.t.Helper()
	if got := s.waits(); !strings.Contains(strings.Join(got, "\n"), says) {
		s.t.Errorf("edits wait because %q; want %q", got, says)
	}
}

func TestAnEditGoesFromTheCanaryThroughTheSoakToTheRest(t *testing.T) {
	s, _, later := withStages(t)
	untouched := later.object
	s.documents.driverVersion, s.documents.pluginVersion = 2, 1
	s.settle()
	s.after(soak / 2)
	s.restartController()
	s.settle()
	s.expectRunning("driver", "driver:2", "driver:1", "driver:1")
	s.expectRunning("plugin", "plugin:1", "plugin:0", "plugin:0")
	s.expect("whether the later node is untouched", later.object == untouched, true)

	// The restart has not begun the soak again.
	s.after(soak / 2)
	s.expectRunning("driver", "driver:2", "driver:2", "driver:2")
	s.checkSettled()
}

func TestABadEditStaysOnTheCanaryAndHoldsUpNoOther(t *testing.T) {
	s, _, _ := withStages(t)
	s.documents.driverVersion, s.documents.extra = badVersion, document("Rule", "other", `when: "true", %s`, app)
	s.settle()
	s.after(10 * soak)
	s.expectBlocker("driver is not ready on n0 of pool canary: ApplyFailed")
	s.expectRunning("driver", "", "driver:1", "driver:1")
	s.expect("ready on a later node", s.nodes[1].ready(), []string{"driver", "other", "plugin"})
	s.expect("tainted", s.tainted(), []string{"n0"})

	s.documents.driverVersion = 1
	s.settle()
	s.after(soak)
	s.checkSettled()
}

func TestAFailureDuringTheSoakBeginsItAgain(t *testing.T) {
	for name, fail := range map[string]func(scenario, *node){
		"a pod that is seen to restart": func(s scenario, n *node) { s.terminate(n.podOf("plugin")) },
		"a reboot":                      func(s scenario, n *node) { s.reboot(n) },
		"a dependent that recovers while no controller runs": func(s scenario, n *node) {
			s.terminate(n.podOf("plugin"))
			for range 3 {
				s.runKubelet(n)
				s.runDaemonSets(n)
			}
			s.restartController()
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, canary, _ := withStages(t)
			s.documents.driverVersion = 2
			s.settle()
			s.after(soak / 2)
			fail(s, canary)
			s.settle()
			s.after(soak / 2)
			s.expectRunning("driver", "driver:2", "driver:1", "driver:1")
			s.after(soak / 2)
			s.checkSettled()
		})
	}
}

func TestLaterNodesThatJoinOrRebootGetWhatTheirPoolRuns(t *testing.T) {
	s, _, upgraded := withStages(t)
	joining := s.nodes[2]
	// The failed canary has all of maxStarting.
	s.documents.driverVersion, s.documents.maxStarting = badVersion, 1
	s.settle()
	s.restartController()

	upgraded.machine.Kernel = "6.8.0"
	s.reboot(upgraded)
	s.replaceNode(joining, 0)
	s.setLabel(joining, label.Scanned, "true")
	s.setLabel(joining, npu, "true")
	s.settle()
	s.expectRunning("driver", "", "driver:1", "driver:1")
	s.expect("the image for the new kernel", upgraded.podOf("driver").revision.Driver.Image, "npu:6.8.0")
	s.expect("ready on the new node", joining.ready(), []string{"driver", "plugin"})
}

func TestItIsTheEditThatIsPromotedAndNotTheRevision(t *testing.T) {
	s, canary, _ := withStages(t)
	canary.machine.Kernel = "6.8.0"
	s.reboot(canary)
	s.documents.driverVersion = 2
	s.settle()
	s.after(soak)
	s.checkSettled()
}

func TestARevertIsNotHeldButTryingAgainIs(t *testing.T) {
	s, _, _ := withStages(t)
	s.documents.driverVersion = 2
	s.settle()
	s.after(soak)

	// The revert passes an edit that waits.
	s.documents.driverVersion, s.documents.pluginVersion = 1, 1
	s.settle()
	s.expectRunning("driver", "driver:1", "driver:1", "driver:1")
	s.expectRunning("plugin", "plugin:1", "plugin:0", "plugin:0")

	s.documents.driverVersion = 2
	s.settle()
	s.expectRunning("driver", "driver:2", "driver:1", "driver:1")
}

func TestARenamedRuleServesOnUntilItsSuccessorIsPromoted(t *testing.T) {
	s, _, later := withStages(t)
	s.put(document("Rule", "old", `when: "true", %s`, app))
	s.after(soak)

	s.crashing = map[string]bool{"new": true}
	s.put(document("Rule", "new", `when: "true", %s`, app))
	s.after(10 * soak)
	s.after(10 * soak)
	s.expect("ready while the new rule fails", later.ready(), []string{"driver", "old", "plugin"})

	s.crashing = nil
	s.settle()
	s.after(soak)
	s.expect("ready", later.ready(), []string{"driver", "new", "plugin"})
}

func TestADeviceStaysWhileAPoolRunsARuleThatNamesIt(t *testing.T) {
	s, _, _ := withStages(t)
	serving := func(name string) string {
		return document("Device", name, `match: [{usb: {vendor: "1234"}}]`) + document("Rule", "serving", `when: "true", expose: {device: %s}`, name)
	}
	inForce := func() bool {
		return strings.Contains(s.configMaps.Named(objects.Devices).Data[objects.DevicesKey], `"old"`)
	}
	s.put(serving("old"))
	s.after(soak)
	s.put(serving("new"))
	s.expect("the later node's Device", s.nodes[1].podOf("serving").revision.Expose.Device, "old")
	s.after(deleteGrace)
	s.expect("whether the Device is in force during the soak", inForce(), true)
	s.after(soak)
	s.expect("whether it is afterwards", inForce(), false)
}

func TestAnEditThatNoCanaryCanTryIsNotPromoted(t *testing.T) {
	for says, harm := range map[string]func(scenario, *node){
		"no node of pool canary would try": func(s scenario, n *node) { s.setLabel(n, "canary", "") },
		"on n0 of pool canary: SkipLabel":  func(s scenario, n *node) { s.setLabel(n, label.Skip, "true") },
		"on n0 of pool canary: HoldLabel":  func(s scenario, n *node) { s.setLabel(n, label.Hold, "true") },
		"on n0 of pool canary: NodeDown":   func(s scenario, n *node) { s.report(n, false) },
	} {
		s, canary, later := withStages(t)
		harm(s, canary)
		s.documents.pluginVersion = 1
		s.settle()
		s.after(10 * soak)
		s.expectBlocker(says)
		s.expect("the later node's plugin", editionOf(later, later.podOf("plugin").revision), "plugin:0")
	}
}

func TestAFailedEditIsNotPromotedWhenItsCanaryStopsMatching(t *testing.T) {
	for says, harm := range map[string]func(scenario, *node){
		"n0 has yet to be scanned":         func(s scenario, n *node) { s.replaceNode(n, 0) },
		"no node of pool canary would try": func(s scenario, n *node) { s.setLabel(n, npu, "") },
	} {
		s, canary, _ := withStages(t)
		s.documents.driverVersion = badVersion
		s.settle()
		harm(s, canary)
		s.settle()
		s.restartController()
		s.after(10 * soak)
		s.expectBlocker(says)
		s.expectRunning("driver", "", "driver:1", "driver:1")
	}
}

func TestAPoolWhoseEarlierRulesNoLongerFitKeepsWhatItHas(t *testing.T) {
	s, _, later := withStages(t)
	s.documents.rdmaMode = "shared"
	s.put(document("Rule", "user", `when: "true", after: rdma.a, %s`, app))
	s.after(soak)
	running := later.podOf("user")

	s.documents.rdmaMode = ""
	s.put(document("Rule", "user", `when: "true", %s`, strings.Replace(app, "image: app", "image: next", 1)))
	s.expectStatus(later, "user", state.Waiting, state.EarlierPool, "no longer valid")
	s.expect("whether its pod is the same", later.podOf("user") == running, true)
	s.after(soak)
	s.checkSettled()
}
