package sim

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

const ups = label.DevicePrefix + "ups"

// lose takes away a device that a pod holds, as the source reports it.
func (s scenario) lose(n *node, rule, device string) {
	s.edit(n, func(object *corev1.Node) {
		delete(object.Labels, device)
		object.Labels[label.LostPrefix+rule] = "1"
	})
	s.settle()
}

func (s scenario) regain(n *node, rule, device string) {
	s.edit(n, func(object *corev1.Node) {
		object.Labels[device] = "true"
		delete(object.Labels, label.LostPrefix+rule)
	})
	s.settle()
}

func upsRule(more string) string {
	return document("Rule", "ups", `when: "hasDevice('ups')", expose: {device: ups}, %s`, more)
}

func TestARuleKeepsItsVeryPodWhileItsLostDeviceIsHeld(t *testing.T) {
	bridge := document("Rule", "bridge", `when: "hasDevice('ups')", driver: {modules: [{name: ftdi}]}`)
	for name, documents := range map[string]string{
		"alone":       upsRule(""),
		"after":       upsRule("after: bridge") + bridge,
		"requires":    document("Rule", "ups", `when: "true", requires: bridge, expose: {device: ups}`) + bridge,
		"selector":    document("Rule", "ups", `nodeSelector: {matchLabels: {a: "true", %s: "true"}}, expose: {device: ups}`, ups),
		"unloads":     upsRule("driver: {modules: [{name: hid}]}, rollout: {unload: true, drain: All}"),
		"DRA":         document("Rule", "ups", `when: "hasDevice('ups')", after: bridge, expose: {device: ups, via: DRA}`) + bridge,
		"a runner-up": upsRule("group: g, priority: 1") + document("Rule", "spare", `when: "true", group: g, %s`, app),
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, []string{"a", ups})
			n := s.nodes[0]
			s.put(documents + document("Rule", "monitor", `when: "true", requires: ups, %s`, app))
			before := n.podOf("ups")

			s.lose(n, "ups", ups)
			s.restartController()
			s.after(time.Hour)
			s.expectStatus(n, "ups", state.Waiting, state.DeviceLost, "")
			s.expect("ready", n.ready(), map[string][]string{"a runner-up": {"spare"}}[name])
			s.expect("whether the rules around it have left", n.podOf("bridge") == nil && n.podOf("monitor") == nil, true)

			s.regain(n, "ups", ups)
			s.expect("whether it has the same pod", n.podOf("ups") == before, true)
			s.expect("deeds", s.deeds(), []string{})
			s.checkSettled()
		})
	}
}

func TestWhatEndsLingering(t *testing.T) {
	lingering := func(more string) string {
		return upsRule(`nodeSelector: {matchLabels: {rack: "true"}}, mode: {npu: container}, driver: {modules: [{name: hid}]}, rollout: {drain: All}, ` + more)
	}
	rival := func(fields string) func(scenario, *node) {
		return func(s scenario, _ *node) {
			s.put(lingering("group: g, priority: 1") + document("Rule", "rival", `when: "true", %s`, fields))
		}
	}
	for name, end := range map[string]func(scenario, *node){
		"the holder goes":             func(s scenario, n *node) { s.setLabel(n, label.LostPrefix+"ups", "") },
		"a count that is junk":        func(s scenario, n *node) { s.setLabel(n, label.LostPrefix+"ups", "many") },
		"a skip":                      func(s scenario, n *node) { s.setLabel(n, label.SkipPrefix+"ups", "true") },
		"a deletion":                  func(s scenario, _ *node) { s.put("") },
		"another mode":                func(s scenario, n *node) { s.setLabel(n, mode, "vm") },
		"the selector":                func(s scenario, n *node) { s.setLabel(n, "rack", "") },
		"a rival in its group":        rival("group: g, " + app),
		"a rival for its resource":    rival("expose: {device: kvm, resource: hwrules.io/ups}"),
		"a requirement in other mode": func(s scenario, _ *node) { s.put(lingering("requires: vfio")) },
		"uninstall": func(s scenario, _ *node) {
			s.putConfigMap(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: objects.Withdraw}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, []string{"a", "rack", ups})
			n := s.nodes[0]
			s.put(lingering(""))
			s.lose(n, "ups", ups)
			s.expectStatus(n, "ups", state.Waiting, state.DeviceLost, "")
			end(s, n)
			s.after(2 * deleteGrace)
			s.expect("whether its pod has left", n.podOf("ups") == nil, true)
		})
	}
}

func TestALingeringRuleLeavesBeforeTheDriverUnderItIsUnloaded(t *testing.T) {
	s, n := withUser(t, true)
	s.documents.unload, s.documents.budget = true, "0"
	s.settle()
	s.lose(n, "plugin", npu)
	s.expectStatus(n, "plugin", state.Waiting, state.DeviceLost, "")
	s.documents.budget = "1"
	s.settle()
	s.expect("deeds", s.deeds(), []string{"n0: evict infer-n0", "n0: undo driver: Done"})
	s.checkSettled()
}

func TestALingeringRuleHoldsNothingUp(t *testing.T) {
	loading := func(level int) string {
		return document("Rule", "ups", `when: "hasDevice('ups')", expose: {device: ups}, driver: {modules: [{name: hid, parameters: {level: %d}}]}, rollout: {maxStarting: 1, drain: All}`, level)
	}
	s := begin(t, []string{"canary", ups}, []string{"canary", ups}, []string{"a", ups})
	lingering, canary, later := s.nodes[0], s.nodes[1], s.nodes[2]
	s.put(loading(1))
	s.documents.staged = true
	s.lose(lingering, "ups", ups)
	s.edit(lingering, func(object *corev1.Node) { object.Spec.Taints = []corev1.Taint{startupTaint} })
	first := later.state().Rules["ups"].Revision

	s.setLabel(canary, label.SkipPrefix+"ups", "true")
	s.put(loading(2))
	s.after(2 * soak)
	s.expect("the later pool's revision while no canary has tried the edit", later.state().Rules["ups"].Revision, first)

	s.setLabel(canary, label.SkipPrefix+"ups", "")
	s.settle()
	s.after(2 * soak)
	s.expect("whether the later pool has the edit", later.state().Rules["ups"].Revision != first, true)
	s.expect("reasons", s.reasons("ups"), map[string]int{"Ready": 2, "Waiting DeviceLost": 1})
	s.expect("taints", lingering.object.Spec.Taints, []corev1.Taint{})
}
