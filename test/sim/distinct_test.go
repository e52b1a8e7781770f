package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

const (
	zigbee = label.DevicePrefix + "zigbee"
	// longerThanACarry is enough for a stick that is on two nodes to count as two.
	longerThanACarry = 2 * time.Minute
)

func radio(when string, distinct bool) string {
	return document("Rule", "radio", `when: "%s", driver: {modules: [{name: uart}]}, expose: {device: zigbee, except: conbee, distinct: %t}`, when, distinct) +
		document("Rule", "gateway", `when: "true", requires: radio, %s`, app)
}

var distinctRadio = radio("hasDevice('zigbee')", true)

// setSticks labels a node as the source would for Zigbee sticks with these fingerprints, none of them lost.
func (w *world) setSticks(n *node, fingerprints ...string) {
	w.edit(n, func(object *corev1.Node) {
		setOrDelete(object.Labels, zigbee, map[bool]string{true: "true"}[len(fingerprints) > 0])
		setOrDelete(object.Labels, label.USBPrefix+"zigbee", strings.Join(fingerprints, "."))
		delete(object.Labels, label.LostPrefix+"radio")
	})
}

func (s scenario) plug(n *node, fingerprints ...string) {
	s.setSticks(n, fingerprints...)
	s.settle()
}

// unplugHeld leaves the node with these sticks, while a pod holds another that is gone.
func (s scenario) unplugHeld(n *node, left ...string) {
	s.setSticks(n, left...)
	s.setLabel(n, label.LostPrefix+"radio", "1")
	s.settle()
}

// offering names the nodes on which the rule is ready and has a stick.
func (w *world) offering() (names []string) {
	for _, n := range w.nodes {
		if slices.Contains(n.ready(), "radio") && n.object.Labels[zigbee] != "" {
			names = append(names, n.name)
		}
	}
	return names
}

func (s scenario) expectOffering(names ...string) {
	s.t.Helper()
	s.expect("the nodes that offer a stick", s.offering(), names)
}

// withFirst has three nodes, of which the first has the rule and a stick.
func withFirst(t *testing.T) (s scenario, first, second, third *node) {
	s = begin(t, alike(3, "a")...)
	s.put(distinctRadio)
	s.plug(s.nodes[0], "x")
	return s, s.nodes[0], s.nodes[1], s.nodes[2]
}

func TestOfTwoSticksThatComeAtOnceOneWins(t *testing.T) {
	s := begin(t, nil, nil)
	s.put(distinctRadio)
	for i, n := range s.nodes {
		s.setSticks(n, fmt.Sprint("stick", i))
		s.controller.watchNode(n)
	}
	for _, n := range s.nodes {
		s.controller.reconcile(n, landsLate)
	}
	s.land(func(*write) bool { return true })
	s.settle()
	s.expectOffering("n0")
}

func TestAStickThatAnotherRuleTakesOverIsNoLongerPassedOver(t *testing.T) {
	s, _, second, _ := withFirst(t)
	s.plug(second, "y")
	s.expectStatus(second, "radio", state.Skipped, state.NotTheFirst, "")
	s.put(distinctRadio + document("Device", "attic", `match: [{usb: {serial: "y"}}]`) + document("Rule", "attic", "expose: {device: attic, takeOver: true}"))
	s.setLabel(second, label.USBPrefix+"attic", "y")
	s.setLabel(second, label.DevicePrefix+"attic", "true")
	s.settle()
	s.expect("the nodes that are passed over", s.reasons("radio")["Skipped NotTheFirst"], 0)
	s.expect("whether the second has the place too", second.state().Rules["radio"].Vacant, true)
}

func TestAStickThatWasSeenBesideTheFirstNeverInherits(t *testing.T) {
	for _, fingerprint := range []string{"y", "x"} {
		s, first, second, third := withFirst(t)
		s.edit(second, func(object *corev1.Node) { object.Spec.Taints = []corev1.Taint{startupTaint} })
		s.plug(second, fingerprint)
		s.expectStatus(second, "radio", state.Skipped, state.NotTheFirst, "waits for a Rule of its own")
		s.expect("its rules and taints", len(second.state().Rules)+len(second.object.Spec.Taints), 1)
		if fingerprint == "x" {
			s.after(longerThanACarry)
		}

		s.plug(first)
		s.plug(second)
		s.restartController()
		s.plug(second, fingerprint)
		s.expectOffering()
		s.plug(first, "x")
		s.expectOffering("n0")

		s.plug(first)
		s.plug(third, "z")
		s.expectOffering("n2")
		s.plug(third)
		s.setAnnotation(second, label.RetryAnnotation, "1")
		s.settle()
		s.expectOffering("n1")
	}
}

func TestAStickThatIsCarriedOverInheritsEvenIfItIsSeenThereFirst(t *testing.T) {
	for name, letGo := range map[string]func(scenario, *node){
		"unused":                    func(s scenario, n *node) { s.plug(n) },
		"held":                      func(s scenario, n *node) { s.unplugHeld(n) },
		"held, and beside a second": func(s scenario, n *node) { s.unplugHeld(n, "w") },
		"from a node that is off for a day": func(s scenario, n *node) {
			s.report(n, false)
			s.settle()
			s.after(24 * time.Hour)
			s.report(n, true)
			s.settle()
			s.after(longerThanACarry / 2)
			s.plug(n)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, first, second, _ := withFirst(t)
			s.plug(second, "x")
			s.expectOffering("n0")
			letGo(s, first)
			s.expect("ready on the new node", second.ready(), []string{"gateway", "radio"})
			s.expect("whether the former node keeps its pod", first.podOf("radio") != nil, strings.HasPrefix(name, "held"))
		})
	}
}

func TestTheFirstKeepsItsPlaceWhileItsNodeDoesNotServe(t *testing.T) {
	for name, pause := range map[string]func(scenario, *node){
		"down":    func(s scenario, n *node) { s.report(n, false) },
		"skipped": func(s scenario, n *node) { s.setLabel(n, label.Skip, "true") },
		"without NFD": func(s scenario, n *node) {
			s.setLabel(n, label.Scanned, "")
			s.setSticks(n)
		},
		"without its state": func(s scenario, n *node) {
			s.setAnnotation(n, label.StateAnnotation, "")
			n.tampered = true
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, first, second, _ := withFirst(t)
			pause(s, first)
			s.restartController()
			s.setSticks(second, "y")
			s.controller.takeTurn(second)
			s.after(time.Hour)
			s.expectStatus(second, "radio", state.Skipped, state.NotTheFirst, "")
		})
	}
}

func TestAFirstThatReturnsAfterAnotherHasInheritedIsPassedOver(t *testing.T) {
	s, first, second, _ := withFirst(t)
	s.unplugHeld(first)
	s.plug(second, "y")
	s.plug(first, "x")
	s.expectOffering("n1")
	s.expectStatus(first, "radio", state.Skipped, state.NotTheFirst, "")
}

func TestNodesKeepARuleThatBecomesDistinct(t *testing.T) {
	s := begin(t, nil, nil, nil)
	s.put(radio("hasDevice('zigbee')", false))
	s.plug(s.nodes[0], "x")
	s.plug(s.nodes[1], "y")
	s.put(distinctRadio)
	s.plug(s.nodes[2], "z")
	s.expectOffering("n0", "n1")

	s.unplugHeld(s.nodes[1])
	s.plug(s.nodes[1], "y")
	s.expectOffering("n0", "n1")
}

func TestAnExceptedStickIsNotRemembered(t *testing.T) {
	s, first, second, _ := withFirst(t)
	s.setLabel(second, label.USBPrefix+"conbee", "c")
	s.plug(second, "c", "y")
	s.plug(first)
	s.plug(second, "c", "z")
	s.expectOffering("n1")
}

func TestANodeWithOnlyAnExceptedStickLeavesThePlaceVacant(t *testing.T) {
	s := begin(t, nil, nil)
	s.put(distinctRadio)
	s.setLabel(s.nodes[0], label.USBPrefix+"conbee", "c")
	s.plug(s.nodes[0], "c")
	s.plug(s.nodes[1], "x")
	s.expect("ready", s.nodes[1].ready(), []string{"gateway", "radio"})
}

func TestAPassedOverRuleLeavesItsGroupToTheRunnerUp(t *testing.T) {
	s := begin(t, nil, nil)
	s.put(document("Rule", "radio", `when: "hasDevice('zigbee')", group: g, priority: 1, expose: {device: zigbee, distinct: true}`) +
		document("Rule", "spare", `when: "hasDevice('zigbee')", group: g, expose: {device: zigbee, resource: example.com/spare}`))
	s.plug(s.nodes[0], "x")
	s.plug(s.nodes[1], "y")
	s.expect("ready", s.nodes[1].ready(), []string{"spare"})
}

// TestDistinctHistories plugs sticks at random while caches lag and writes go astray. Half of the rules match nodes without a stick too.
func TestDistinctHistories(t *testing.T) {
	setRapidDefault(t, "rapid.seed", "1")
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(alike(3, "a")...)
		w.documents.extra = radio(rapid.SampledFrom([]string{"hasDevice('zigbee')", "true"}).Draw(t, "when"), true)
		w.run()
		for range rapid.IntRange(10, 60).Draw(t, "events") {
			kind := rapid.OneOf(kinds(turns), rapid.SampledFrom([]string{"stick", "stick", "stick", "lose", "reboot", "restart", "retry", "wait"})).Draw(t, "kind")
			n, choice := w.nodes[rapid.IntRange(0, 2).Draw(t, "node")], rapid.IntRange(0, 6).Draw(t, "choice")
			w.logf("* %s on %s (%d)", kind, n.name, choice)
			switch {
			case kind == "stick":
				w.setSticks(n, pick(choice, []string{"x"}, nil, []string{"y"}, []string{"x", "z"})...)
			case kind == "lose":
				w.setSticks(n)
				w.setLabel(n, label.LostPrefix+"radio", "1")
			case turns[kind] != nil:
				turns[kind](w, n, choice)
			default:
				happenings[kind](w, n, choice)
			}
		}
		rest := func() {
			for range 2 {
				if w.pass(time.Hour); !w.run() {
					w.violate(w.nodes[0], "the cluster never comes to rest")
				}
			}
		}
		if rest(); len(w.offering()) > 1 {
			w.violate(w.nodes[0], "%v all offer a stick", w.offering())
		}
		for _, n := range w.nodes {
			w.setAnnotation(n, label.RetryAnnotation, "at last")
		}
		anyStick := slices.ContainsFunc(w.nodes, func(n *node) bool { return n.object.Labels[zigbee] != "" })
		if rest(); anyStick && len(w.offering()) != 1 {
			w.violate(w.nodes[0], "after a retry on every node, %v offer a stick", w.offering())
		}
		if len(w.violations) > 0 {
			t.Fatalf("%s\n%s", w.violations[0], strings.Join(w.log, "\n"))
		}
	})
}
