package sim

import (
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

func TestBrokenInputKeepsWhatTheNodeHas(t *testing.T) {
	for name, c := range map[string]struct {
		harm   func(scenario, *node)
		reason state.Reason
		says   string
	}{
		"NFD is gone": {func(s scenario, n *node) {
			s.setLabel(n, label.Scanned, "")
			s.setLabel(n, npu, "")
		}, state.LabelsLost, "check NFD"},
		"a value misses its pattern": {func(s scenario, n *node) { s.setAnnotation(n, "example.com/version", "1; reboot") }, "Unresolved", `"1; reboot"`},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, []string{npu})
			n := s.nodes[0]
			s.documents.unload = true
			c.harm(s, n)
			s.settle()
			s.restartController()
			s.settle()
			s.expectStatus(n, "driver", state.Held, c.reason, c.says)
			s.expect("ready", n.ready(), []string{"driver", "plugin"})
			s.expect("deeds", s.deeds(), []string{})
		})
	}
}

func TestHoldEndsWhenTheKernelChanges(t *testing.T) {
	s := begin(t, []string{npu})
	n := s.nodes[0]
	s.setLabel(n, label.Hold, "true")
	n.machine.Kernel = "7.0.0"
	s.reboot(n)
	s.settle()
	s.expectStatus(n, "driver", state.Held, "Unresolved", `no entry of kernelMappings matches kernel "7.0.0"`)
	s.expect("loaded on an unmapped kernel", n.machine.Loaded["npu"], "")
	s.expect("the driver's ready label", n.object.Labels[label.ReadyPrefix+"driver"], "")

	n.machine.Kernel = "6.8.0"
	s.reboot(n)
	s.settle()
	s.expect("the image", n.podOf("driver").revision.Driver.Image, "npu:6.8.0")
	s.expect("ready", n.ready(), []string{"driver", "plugin"})
	s.expect("deeds", s.deeds(), []string{})
}

func TestOldModeStaysIfTheNewOneCannotStart(t *testing.T) {
	s := begin(t, []string{npu})
	n := s.nodes[0]
	s.setLabel(n, mode, "vm")
	s.settle()
	s.deeds()

	s.setAnnotation(n, "example.com/version", "x")
	s.setLabel(n, mode, "container")
	s.settle()
	s.expectStatus(n, "vfio", state.Held, state.Successor, "driver is to take its place")
	s.expect("ready", n.ready(), []string{"sandbox", "vfio"})
	s.expect("deeds", s.deeds(), []string{})
}

func TestDeletingARuleLeavesTheHostAlone(t *testing.T) {
	s := begin(t, []string{npu, gpu})
	n := s.nodes[0]
	s.documents.unload = true
	s.settle()
	s.documents.deleted = map[string]bool{"driver": true, "plugin": true, "gpu": true}
	s.settle()
	s.expect("ready within the grace", n.ready(), []string{"driver", "gpu", "plugin"})

	s.pass(deleteGrace)
	s.settle()
	s.expect("ready after it", n.ready(), []string{"gpu"})
	s.expect("the module is still loaded", n.machine.Loaded["npu"] != "", true)
	s.expect("deeds", s.deeds(), []string{})
}

func TestDamagedMarksArePutRight(t *testing.T) {
	for name, damage := range map[string]func(*corev1.Node){
		"no annotation":      func(n *corev1.Node) { delete(n.Annotations, label.StateAnnotation) },
		"a garbled one":      func(n *corev1.Node) { n.Annotations[label.StateAnnotation] = "{" },
		"a wrong revision":   func(n *corev1.Node) { n.Labels[label.RulePrefix+"driver"] = "other" },
		"a made-up label":    func(n *corev1.Node) { n.Labels[label.ReadyPrefix+"vfio"] = "true" },
		"a taint of its own": func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: label.DrainingTaint, Effect: "NoSchedule"}} },
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, []string{npu})
			n := s.nodes[0]
			whole := n.object
			s.edit(n, damage)
			s.settle()
			s.expect("labels", n.object.Labels, whole.Labels)
			since := regexp.MustCompile(`"since":"[^"]*"`)
			s.expect("state", since.ReplaceAllString(n.object.Annotations[label.StateAnnotation], ""), since.ReplaceAllString(whole.Annotations[label.StateAnnotation], ""))
			s.expect("tainted", s.tainted(), []string{})
			s.expect("deeds", s.deeds(), []string{})
		})
	}
}

func TestAnUnmappedKernelDoesNotOpenAHeldNodeToNewRules(t *testing.T) {
	s := begin(t, []string{npu, conbee})
	n := s.nodes[0]
	s.setLabel(n, label.Hold, "true")
	n.machine.Kernel = "7.0.0"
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
	n.machine.Kernel = "7.0.0"
	s.reboot(n)
	s.settle()
	s.put(old + loading("new", "kernelAtLeast('7.0')", 1, "group: g, priority: 1"))
	s.expect("ready", n.ready(), []string{"new", "stick"})
}

func TestAHeldRuleWhoseDaemonSetIsGoneSaysSo(t *testing.T) {
	s := begin(t, []string{npu})
	n := s.nodes[0]
	s.setLabel(n, label.Hold, "true")
	s.documents.pluginVersion++
	s.settle()

	// The DaemonSet holds the only copy of the old revision, and is deleted while no replica leads.
	name := render.DaemonSetName("plugin", n.state().Rules["plugin"].Revision)
	delete(s.daemonSets, name)
	s.deletedByHand = map[string]bool{name: true}
	s.restartController()
	s.settle()
	s.expectStatus(n, "plugin", state.Held, state.RevisionLost, "the DaemonSet of its revision is gone")

	s.setLabel(n, label.Hold, "")
	s.settle()
	s.checkSettled()
}
