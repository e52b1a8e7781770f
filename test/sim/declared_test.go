package sim

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

func podOfImage(image string) string {
	return `{spec: {os: {name: linux}, containers: [{name: main, image: "` + image + `"}]}}`
}

const onGPUs = `when: "hasDevice('nvidia-gpu')", `

// stack is a further file, by the knobs that histories turn. Its rules sit on top of the rule "gpu", or beside it.
type stack struct {
	present                bool
	toolkit, flash, tuning int
}

func (s stack) text() string {
	settings := pick(s.tuning,
		`settings: [{device: nvidia-gpu, attribute: power, value: a}]`,
		`settings: [{device: nvidia-gpu, attribute: power, value: b}]`,
		`workload: `+podOfImage("tuned"),
		`settings: [{device: nvidia-gpu, attribute: power, value: a}, {device: nvidia-gpu, attribute: partition, value: c, disruptive: true}]`)
	return document("Rule", "toolkit", onGPUs+`requires: split, workload: %s, rollout: {disruptive: true, drain: All}`, podOfImage(fmt.Sprint("toolkit:", s.toolkit))) +
		document("Rule", "split", onGPUs+`requires: gpu, driver: {installer: {image: split}}`) +
		document("Rule", "exporter", onGPUs+`requires: toolkit, workload: %s`, podOfImage("exporter")) +
		document("Rule", "flash", `when: "hasDevice('nic')", after: gpu, driver: {installer: {image: "flash:%d"}}, rollout: {reboot: true}`, s.flash) +
		document("Rule", "tuning", "%s", onGPUs+settings)
}

func (s scenario) pause(paused bool) {
	s.documents.budget = map[bool]string{false: "1", true: "0"}[paused]
	s.settle()
}

func installerRule(image, rollout string) string {
	return document("Rule", "flash", `when: "hasDevice('nic')", driver: {installer: {image: "%s"}}, rollout: {%s}`, image, rollout)
}

// inPoolWithNIC returns a node that has the Device nic and no rule for it.
func inPoolWithNIC(t *testing.T) (scenario, *node) {
	s := begin(t, []string{"a"})
	s.documents.functions = 0
	s.settle()
	s.setLabel(s.nodes[0], nic, "true")
	return s, s.nodes[0]
}

func TestAFirstInstallerOrDaemonWaitsForASlot(t *testing.T) {
	for name, driver := range map[string]string{"installer": `installer: {image: setup}`, "daemon": `daemon: ` + podOfImage("vendor")} {
		t.Run(name, func(t *testing.T) {
			s, n := inPoolWithNIC(t)
			s.pause(true)
			s.put(document("Rule", "vendor", `when: "hasDevice('nic')", driver: {%s}, rollout: {drain: All}`, driver))
			s.expectStatus(n, "vendor", state.Waiting, state.PoolPaused, "")
			s.expect("whether it has a pod", n.podOf("vendor") != nil, false)

			s.pause(false)
			s.expect("ready", n.ready(), []string{"vendor"})
			s.expect("whether the node was drained", slices.Contains(s.deeds(), "n0: evict infer-n0"), true)
		})
	}
}

func TestAFirstInstallerNeedsNoSlotWhereItDisturbsNobody(t *testing.T) {
	t.Run("the rule says so", func(t *testing.T) {
		s, _ := inPoolWithNIC(t)
		s.put(installerRule("flash", "disruptive: false"))
		s.expect("deeds", s.deeds(), []string{"n0: install flash: Done"})
	})
	t.Run("the node is starting up", func(t *testing.T) {
		s, n := inPoolWithNIC(t)
		s.setLabel(n, nic, "")
		s.put(installerRule("flash", ""))
		s.pause(true)
		s.edit(n, func(object *corev1.Node) { object.Spec.Taints = []corev1.Taint{startupTaint} })
		s.setLabel(n, nic, "true")
		s.settle()
		s.expect("ready", n.ready(), []string{"flash"})
	})
	t.Run("the node has a new kernel", func(t *testing.T) {
		s, n := inPoolWithNIC(t)
		s.put(installerRule("flash:$(KERNEL_XYZ)", ""))
		s.pause(true)
		s.deeds()
		n.machine.Kernel = "6.8.0"
		s.reboot(n)
		s.settle()
		s.expect("deeds", s.deeds(), []string{"n0: install flash: Done"})
	})
}

func TestARebootIsTakenOnceForEachRevision(t *testing.T) {
	s, n := inPoolWithNIC(t)
	s.put(installerRule("flash:1", "reboot: true"))
	once := []string{"n0: displace flash: NeedsInstaller", "n0: install flash: Done", "n0: reboot flash: Done", "n0: install flash: Done"}
	s.expect("deeds", s.deeds(), append([]string{"n0: evict infer-n0"}, once...))
	s.expect("ready", n.ready(), []string{"flash"})

	s.pause(true)
	for name, disturb := range map[string]func(){
		"a power cut": func() { s.reboot(n) },
		"a replug":    func() { s.setLabel(n, nic, ""); s.settle(); s.setLabel(n, nic, "true") },
		"a skip":      func() { s.setLabel(n, label.Skip, "true"); s.settle(); s.setLabel(n, label.Skip, "") },
	} {
		disturb()
		s.settle()
		s.expect("ready after "+name, n.ready(), []string{"flash"})
	}
	s.expect("reboots", n.reboots, 1)

	s.pause(false)
	s.deeds()
	s.put(installerRule("flash:2", "reboot: true"))
	s.expect("deeds for an edit", s.deeds(), once)
}

func TestARuleIsNotReadyBeforeItsReboot(t *testing.T) {
	s, n := inPoolWithNIC(t)
	n.machine.Hangs = "reboot"
	s.put(document("Rule", "arguments", `when: "hasDevice('nic')", workload: %s, rollout: {reboot: true}`, podOfImage("arguments")) +
		document("Rule", "user", `when: "hasDevice('nic')", requires: arguments, workload: %s`, podOfImage("user")))
	s.expectStatus(n, "arguments", state.Starting, state.Rebooting, "")
	s.expect("ready", n.ready(), []string{})

	// A skip frees the slot, and must not count as the reboot.
	s.setLabel(n, label.Skip, "true")
	s.settle()
	s.pass(5 * time.Minute)
	s.settle()
	n.machine.Hangs = ""
	s.setLabel(n, label.Skip, "")
	s.settle()
	s.expect("ready", n.ready(), []string{"arguments", "user"})
	s.expect("reboots", n.reboots, 1)
}

func TestARuleThatIsTurnedOffTakesASlotWhenItReturns(t *testing.T) {
	s, n := inPoolWithNIC(t)
	s.put(document("Rule", "flash", `when: "(hasDevice('nic') || hasDevice('npu')) && label('off', '') == ''", driver: {installer: {image: flash}}`))
	s.setLabel(n, "off", "true")
	s.pause(true)
	s.setLabel(n, "off", "")
	s.settle()
	s.expectStatus(n, "flash", state.Waiting, state.PoolPaused, "")
}

func TestADisruptiveWorkloadStartsChangesAndStopsUnderASlot(t *testing.T) {
	s, n := inPoolWithNIC(t)
	for _, spec := range []string{`"true", workload: ` + podOfImage("a"), `"true", workload: ` + podOfImage("b"), `"false", workload: ` + podOfImage("b")} {
		s.pause(true)
		before := n.podOf("toolkit")
		s.put(document("Rule", "toolkit", `when: %s, rollout: {disruptive: true, drain: All}`, spec))
		s.expectStatus(n, "toolkit", state.Waiting, state.PoolPaused, "")
		s.expect("whether its pod is as before", n.podOf("toolkit") == before, true)
		s.pause(false)
		s.expect("deeds", s.deeds(), []string{"n0: evict infer-n0"})
		s.schedule(n)
	}
	s.expect("ready", n.ready(), []string{})
}

func TestLiveSettingsNeedNoSlotToComeChangeOrGo(t *testing.T) {
	s, n := inPoolWithNIC(t)
	rule := func(settings string) string {
		return document("Rule", "card", `when: "hasDevice('nic')", driver: {modules: [{name: card}], installer: {image: setup}}, settings: [%s]`, settings)
	}
	s.put(rule(""))
	s.pause(true)
	s.deeds()
	for _, value := range []string{"on", "auto"} {
		s.put(rule(`{device: nic, attribute: power/control, value: "` + value + `"}`))
		s.expect("settings", n.machine.Settings["card"], map[string]string{"power/control": value})
	}
	s.put(rule(""))
	s.expect("settings once the last is gone", n.machine.Settings["card"], map[string]string{})

	s.put(rule(`{device: nic, attribute: power/control, value: "on"}`))
	s.put("")
	s.pass(2 * deleteGrace)
	s.settle()
	s.expect("settings once the rule is deleted", n.machine.Settings["card"], map[string]string{})
	s.expect("deeds", s.deeds(), []string{"n0: restore card: Done", "n0: restore card: Done"})
	s.expect("rules", len(n.state().Rules), 0)
}

// crashDaemon has the daemon of the rule "gpu" exit. The kubelet starts it again at its next turn.
func (w *world) crashDaemon(n *node) {
	if p := n.podOf("gpu"); p != nil && p.startedIn != "" {
		p.startedIn = ""
		w.editPod(p, func(object *corev1.Pod) {
			statuses := slices.Clone(object.Status.InitContainerStatuses)
			statuses[len(statuses)-1].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
			object.Status.InitContainerStatuses, object.Status.Conditions = statuses, nil
		})
	}
}

func TestDependentsFollowADaemonsRestart(t *testing.T) {
	for name, seen := range map[string]bool{"that the controller sees": true, "that it misses": false} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, []string{"a", gpu})
			n := s.nodes[0]
			s.documents.stack.present = true
			s.settle()
			s.pause(true)
			toolkit, exporter := n.podOf("toolkit"), n.podOf("exporter")

			s.crashing = map[string]bool{"gpu": seen}
			if s.crashDaemon(n); seen {
				s.settle()
				s.expect("ready", n.ready(), []string{"tuning"})
				s.expectStatus(n, "toolkit", state.Waiting, state.Dependency, "it needs gpu")
				s.expect("whether the exporter runs", n.podOf("exporter") != nil, false)
			}
			s.crashing["gpu"] = false
			s.runKubelet(n)
			s.settle()
			s.expect("ready afterwards", n.ready(), []string{"exporter", "gpu", "split", "toolkit", "tuning"})
			s.expect("whether each has kept its pod", []bool{n.podOf("toolkit") == toolkit, n.podOf("exporter") == exporter}, []bool{true, false})
		})
	}
}

// restartDaemon has the daemon of the rule "gpu" stay down until the cluster has come to rest.
func (s scenario) restartDaemon(n *node) {
	s.crashing = map[string]bool{"gpu": true}
	s.crashDaemon(n)
	s.settle()
	s.crashing = nil
	s.settle()
}

func TestADependentWhoseEditWaitsComesBackWithItsDaemon(t *testing.T) {
	s := begin(t, []string{"a", gpu})
	peer := func(value int) string {
		return document("Rule", "peer", onGPUs+`requires: gpu, driver: {modules: [{name: peer, parameters: {v: %d}}]}`, value)
	}
	s.put(peer(1))
	s.pause(true)
	s.put(peer(2))
	s.restartDaemon(s.nodes[0])
	s.expect("ready", s.nodes[0].ready(), []string{"gpu", "peer"})
}

func TestADaemonsRestartDoesNotStallADependentsDisruption(t *testing.T) {
	s := begin(t, []string{"a", gpu})
	n := s.nodes[0]
	s.documents.extra = document("Rule", "split", onGPUs+`requires: gpu, driver: {installer: {image: split}}`)
	s.controller.load()
	s.stepUntil(n, func() bool { return n.podOf("split") != nil && n.podOf("split").startedIn != "" })
	s.pass(2 * time.Second)
	s.restartDaemon(n)
	s.expect("ready", n.ready(), []string{"gpu", "split"})
	s.expect("tainted", s.tainted(), []string{})
}

func TestAStackComesBackWhenWhatItCameAfterIsGoneAfterABoot(t *testing.T) {
	s := begin(t, []string{"a", gpu, conbee})
	n := s.nodes[0]
	s.documents.stack.present = true
	s.settle()
	s.setLabel(n, conbee, "")
	s.reboot(n)
	s.settle()
	s.expect("ready", n.ready(), []string{"exporter", "gpu", "split", "toolkit", "tuning"})
}

func TestNoPodIsRestartedForEver(t *testing.T) {
	t.Run("the clock is set back", func(t *testing.T) {
		s := begin(t, []string{"a", gpu})
		s.nodes[0].clockSkew -= time.Hour
		s.put(document("Rule", "user", onGPUs+`requires: gpu, workload: %s`, podOfImage("user")))
		s.expect("ready", s.nodes[0].ready(), []string{"gpu", "user"})
	})
	t.Run("a daemon that is to leave keeps crashing", func(t *testing.T) {
		s := begin(t, []string{"a", gpu})
		n := s.nodes[0]
		s.put(document("Rule", "base", `when: "true", driver: {modules: [{name: base}]}`) +
			document("Rule", "user", `when: "true", requires: base, after: gpu, workload: %s`, podOfImage("user")))
		s.pause(true)
		s.setLabel(n, gpu, "")
		s.crashing = map[string]bool{"gpu": true}
		s.crashDaemon(n)
		s.settle()
		s.expect("ready", n.ready(), []string{"base", "user"})
	})
}

func TestNothingButAnEditCostsAnotherReboot(t *testing.T) {
	t.Run("a rule that it comes after leaves and returns", func(t *testing.T) {
		s, n := inPoolWithNIC(t)
		s.put(document("Rule", "card", `when: "hasDevice('nic')", driver: {modules: [{name: card}]}`) +
			document("Rule", "arguments", `when: "true", after: card, driver: {installer: {image: arguments}}, rollout: {reboot: true}`))
		s.replugNIC(n)
		s.expect("reboots", n.reboots, 1)
	})
	t.Run("its device is late after the reboot", func(t *testing.T) {
		s, n := beforeItsSlot(t)
		s.stepUntil(n, func() bool { return n.reboots == 1 })
		s.replugNIC(n)
		s.expect("reboots", n.reboots, 1)
		s.expect("ready", n.ready(), []string{"flash"})
	})
}

func TestALostStateDoesNotSkipTheReboot(t *testing.T) {
	s, n := beforeItsSlot(t)
	s.stepUntil(n, func() bool { return n.state().Rules["flash"].Running() })
	s.putState(n, "")
	s.settle()
	s.expect("reboots", n.reboots, 1)
}

// beforeItsSlot returns a node that is about to take one for an installer with a reboot.
func beforeItsSlot(t *testing.T) (scenario, *node) {
	s, n := inPoolWithNIC(t)
	s.documents.extra = installerRule("flash", "reboot: true")
	s.controller.load()
	return s, n
}

func (s scenario) replugNIC(n *node) {
	for _, present := range []string{"", "true"} {
		s.setLabel(n, nic, present)
		s.settle()
	}
}

func TestReplugsOfADeviceWithADisruptiveSettingDrainNothing(t *testing.T) {
	s, n := inPoolWithNIC(t)
	s.put(document("Rule", "split", `when: "hasDevice('nic')", settings: [{device: nic, attribute: partition, value: c, disruptive: true}]`))
	s.pause(true)
	n.machine.Unplug("split")
	s.replugNIC(n)
	s.expect("ready", n.ready(), []string{"split"})
}

func TestAFailedChangeIsRestoredWhenItsRuleIsDeleted(t *testing.T) {
	s, n := inPoolWithNIC(t)
	s.put(document("Rule", "card", `when: "hasDevice('nic')", driver: {modules: [{name: card, parameters: {a: 1}}]}, rollout: {rebootIfNeeded: true}`))
	n.machine.Busy, n.machine.BadImage = true, "fork"
	s.put(document("Rule", "card", `when: "hasDevice('nic')", driver: {kernelMappings: [{regexp: ".", image: fork}], modules: [{name: card}]}, rollout: {rebootIfNeeded: true}`))
	s.deeds()
	s.put("")
	s.pass(2 * deleteGrace)
	s.settle()
	s.expect("deeds", s.deeds(), []string{"n0: restore card: Done"})
}

// checkStack looks at each write to a node that the controller alone has written to.
func (w *world) checkStack(n *node, old state.Node) {
	if !w.documents.stack.present {
		return
	}
	now := n.state()
	for _, dependent := range []string{"toolkit", "exporter"} {
		if now.Rules[dependent].Ready && now.Rules["gpu"].Running() && !now.Rules["gpu"].Ready && !w.everDeleted {
			w.violate(n, "%s is ready without its daemon", dependent)
		}
	}
	for _, name := range []string{"toolkit", "flash"} {
		rev := w.revisionOn(n, name)
		if rev == nil || !now.Rules[name].Running() {
			continue
		}
		image := rev.Images()[0]
		if rev.ID != old.Rules[name].Revision && !rollout.Tainted(n.object) && !n.hasRun[image] {
			w.violate(n, "%s was started without a slot", image)
		}
		n.hasRun[image] = true
	}
}

var stackHappenings = map[string]func(w *world, n *node, choice int){
	"edit toolkit": editing(func(d *documents, c int) { d.stack.toolkit = c % 2 }),
	"edit flash":   editing(func(d *documents, c int) { d.stack.flash = c % 2 }),
	"edit tuning":  editing(func(d *documents, c int) { d.stack.tuning = c }),
	"crash daemon": func(w *world, n *node, _ int) { w.crashDaemon(n) },
	"delete stack": editing(func(d *documents, _ int) { d.deleted["stack"] = !d.deleted["stack"] }),
}

func TestHistoriesWithAVendorsStack(t *testing.T) {
	checkHistories(t, historiesOf(kinds(happenings), kinds(turns), kinds(stackHappenings), rapid.Just("progress")), func(history []event, broken sabotage) *world {
		w := play(history, broken)
		for _, n := range w.nodes {
			want := map[string]string{}
			if w.documents.expectedRules(n.object.Labels)["tuning"] && w.documents.stack.tuning%4 != 2 {
				want["power"] = pick(w.documents.stack.tuning, "a", "b", "", "a")
			}
			if got := n.machine.Settings["tuning"]; !maps.Equal(got, want) && n.object.Labels[label.Skip] == "" && !n.everTampered {
				w.violate(n, "its live settings are %v, want %v", got, want)
			}
		}
		return w
	})
}
