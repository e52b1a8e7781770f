package node_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/install"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

var conbee = guest.USB{Vendor: "1cf1", Product: "0030", Manufacturer: "dresden elektronik", ProductName: "ConBee II", Serial: "DE1"}

func TestAPluggedDeviceGetsItsDriverAndKeepsIt(t *testing.T) {
	n := alone(t)
	n.turnOn("radio")
	n.expectLoaded("loop", false)
	history := n.record()
	_, unplug := n.plug(conbee)

	n.awaitReady("radio")
	n.expectLoaded("loop", true)
	n.expect("max_loop", n.parameter("loop", "max_loop"), "3")
	sawAtStart, err := n.inPod(n.awaitPod("radio-app"), "cat", "/max_loop")
	lab.Check(t, err)
	n.expect("max_loop as the dependent's pod found it", sawAtStart, "3")
	n.expectOrder(history(), has(label.DevicePrefix+"conbee"), has(label.RulePrefix+"radio"),
		has(label.ReadyPrefix+"radio"), has(label.RulePrefix+"radio-app"))

	// The rule has unload, so any of these that made it leave would show.
	keeps := func(name string, disturb func(node)) {
		n.step(name, func(n node) {
			load, history := n.load("loop"), n.record()
			disturb(n)
			n.awaitReady("radio", "radio-app")
			n.expect("the module's load", n.load("loop"), load)
			n.expect("whether the rule ever left", history().ever(lacks(label.RulePrefix+"radio")), false)
			n.expect("whether the node was ever drained", history().ever(draining), false)
		})
	}
	keeps("pod deleted on a cordoned and tainted node", cordonTaintAndRestart)
	keeps("features.d full", fillFeatures)
	keeps("features.d read-only", freezeFeatures)
	keeps("storm of uevents", storm)
	keeps("upgrade", upgrade)

	n.step("rmmod is repaired", func(n node) {
		old, load := n.awaitPod("radio"), n.load("loop")
		n.exec("rmmod", "loop")
		n.awaitPod("radio", old)
		n.expect("whether it is another load", n.load("loop") != load, true)
		n.expect("max_loop", n.parameter("loop", "max_loop"), "3")
	})

	unplug()
	n.awaitGone("radio-app", "radio")
	n.expectLoaded("loop", false)
}

func cordonTaintAndRestart(n node) {
	n.kubectl("cordon", n.Name)
	defer n.kubectl("uncordon", n.Name)
	n.kubectl("taint", "node", n.Name, "lab.test/admin:NoSchedule")
	defer n.kubectl("taint", "node", n.Name, "lab.test/admin-")
	n.restartPod("radio")
	n.expect("whether the cordon stayed", n.object().Spec.Unschedulable, true)
}

func upgrade(n node) {
	const image = guest.HwrulesRepository + ":v0.0.1-lab"
	old := n.awaitPod("radio")
	lab.Check(n.t, install.Upgrade(n.t.Context(), n.Guest, image))
	pod := n.awaitPod("radio", old)
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		n.expect("image of "+containers[0].Name, containers[0].Image, image)
	}
}
