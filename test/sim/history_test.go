package sim

import (
	"flag"
	"fmt"
	"maps"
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
	npu    = label.DevicePrefix + "npu"
	gpu    = label.DevicePrefix + "nvidia-gpu"
	conbee = label.DevicePrefix + "conbee"
	nic    = label.DevicePrefix + "nic"
	mode   = label.ModeOverridePrefix + "npu"
)

// event is one thing that happens: a kind, the node it happens to, and a number that the kind reads as it likes.
type event struct {
	Kind         string
	Node, Choice int
}

func pick[T any](choice int, options ...T) T { return options[choice%len(options)] }

func toggle(key string) func(*world, *node, int) {
	return func(w *world, n *node, _ int) {
		w.setLabel(n, key, map[string]string{"": "true"}[n.object.Labels[key]])
	}
}

func editing(change func(*documents, int)) func(*world, *node, int) {
	return func(w *world, _ *node, choice int) {
		change(&w.documents, choice)
		w.controller.load()
	}
}

var happenings = map[string]func(w *world, n *node, choice int){
	"plug": func(w *world, n *node, c int) { toggle(pick(c, npu, gpu, conbee, nic))(w, n, c) },
	"lose held": func(w *world, n *node, _ int) {
		w.setLabel(n, npu, "")
		w.setLabel(n, label.LostPrefix+"plugin", "1")
	},
	"flip mode": func(w *world, n *node, c int) { w.setLabel(n, mode, pick(c, "vm", "container", "vm", "nonsense")) },
	"beta":      toggle("beta"),
	"hold":      toggle(label.Hold),
	"lose NFD":  toggle(label.Scanned),
	"skip": func(w *world, n *node, c int) {
		toggle(pick(c, label.Skip, "example.com/skip-npu", label.SkipPrefix+"driver", label.SkipPrefix+"gpu", label.SkipPrefix+"stick"))(w, n, c)
	},
	"annotate": func(w *world, n *node, c int) {
		w.setAnnotation(n, versionAnnotation, pick(c, "", "2", "3", "$(x)"))
	},
	"annotate sandbox": func(w *world, n *node, c int) { w.setAnnotation(n, "example.com/sandbox", pick(c, "", "1", "x")) },
	"retry":            func(w *world, n *node, _ int) { w.setAnnotation(n, label.RetryAnnotation, w.nextSerial()) },
	"now":              func(w *world, n *node, c int) { w.setAnnotation(n, label.NowAnnotation, pick(c, "", w.nextSerial())) },
	"cordon": func(w *world, n *node, _ int) {
		w.cordon(n, !n.object.Spec.Unschedulable)
	},
	"restore state": (*world).restoreState,
	"damage state":  (*world).damageState,
	"forge state":   (*world).forgeState,
	"remove taint":  (*world).removeTaint,
	"replace node":  (*world).replaceNode,
	"set policy": func(w *world, _ *node, c int) {
		w.policy = policy{refusesPods: c == 1 || c == 2, refusesNodeWrites: c == 3, refusesDaemonSets: c == 4}
	},
	"edit driver":    editing(func(d *documents, c int) { d.driverVersion = pick(c, 1, 2, badVersion) }),
	"edit plugin":    editing(func(d *documents, c int) { d.pluginVersion = c }),
	"edit via":       editing(func(d *documents, _ int) { d.viaDRA = !d.viaDRA }),
	"edit daemon":    editing(func(d *documents, c int) { d.daemonVersion = c % 3 }),
	"edit policy":    editing(func(d *documents, c int) { d.unload, d.driverOff = c%2 == 0, c%3 == 0 }),
	"edit budget":    editing(func(d *documents, c int) { d.budget = pick(c, "0", "1", "2", "50%") }),
	"edit pace":      editing(func(d *documents, c int) { d.maxStarting = 1 + c%fastestPace }),
	"edit rdma":      editing(func(d *documents, c int) { d.rdmaMode = pick(c, "", "shared", "exclusive") }),
	"edit origin":    editing(func(d *documents, _ int) { d.built = !d.built }),
	"edit functions": editing(func(d *documents, c int) { d.functions = pick(c, 0, 2, 4) }),
	"edit waitFor":   editing(func(d *documents, _ int) { d.waits = !d.waits }),
	"edit stages":    editing(func(d *documents, c int) { d.staged = c > 0 }),
	"edit windows":   editing(func(d *documents, c int) { d.windowed = c%2 == 0 }),
	"break file":     editing(func(d *documents, c int) { d.broken[pick(c, fileNames...)] = !d.broken[pick(c, fileNames...)] }),
	"delete file":    editing(func(d *documents, c int) { d.deleted[pick(c, fileNames...)] = !d.deleted[pick(c, fileNames...)] }),
	"reboot":         func(w *world, n *node, _ int) { w.reboot(n) },
	"upgrade kernel": func(w *world, n *node, c int) {
		n.machine.Kernel = pick(c, "6.1.0", "6.8.0", "7.0.0")
		w.reboot(n)
	},
	"switch off or on": func(w *world, n *node, c int) { w.report(n, c%2 == 0) },
	"rmmod": func(_ *world, n *node, c int) {
		delete(n.machine.Loaded, pick(c, "npu", "serial", "vfio:npu", "functions:nic"))
	},
	"lose headers":        func(_ *world, n *node, _ int) { n.machine.LacksHeaders = !n.machine.LacksHeaders },
	"lose builds":         func(_ *world, n *node, _ int) { clear(n.machine.Kept) },
	"pause leader":        func(w *world, _ *node, _ int) { w.pauseLeader() },
	"protect":             func(_ *world, n *node, _ int) { n.protected = !n.protected },
	"keep from Karpenter": func(w *world, n *node, _ int) { w.protectFromKarpenter(n) },
	"run bare pods": func(w *world, n *node, _ int) {
		if n.runsBarePods = true; n.userPod() != nil {
			w.editPod(n.userPod(), func(object *corev1.Pod) { object.OwnerReferences = nil })
		}
	},
	"delete pod": func(w *world, n *node, c int) {
		if len(n.pods) > 0 {
			w.terminate(pick(c, n.pods...))
		}
	},
	"restart": func(w *world, _ *node, _ int) { w.restartController() },
	"upgrade": func(w *world, _ *node, c int) {
		w.image = fmt.Sprint("hwrules:", c)
		w.restartController()
	},
	"wait": func(w *world, _ *node, c int) { w.pass(pick(c, 10*time.Second, 2*time.Minute, 11*time.Minute)) },
}

// turns are the actors' own steps, taken one at a time so that caches lag and writes go astray.
var turns = map[string]func(w *world, n *node, choice int){
	"watch node": func(w *world, n *node, _ int) { w.controller.watchNode(n) },
	"watch pods": func(w *world, n *node, _ int) { w.controller.watchPods(n) },
	"reconcile": func(w *world, n *node, c int) {
		w.controller.reconcile(n, pick(c, delivered, delivered, requestLost, responseLost, landsLate, overtaken))
	},
	"former leader":    func(w *world, n *node, _ int) { w.wakeFormerLeader(n) },
	"stall DaemonSets": func(w *world, _ *node, c int) { w.daemonSetWorkerStalls = c < 2 },
	"slow API server": func(w *world, _ *node, _ int) {
		for _, n := range w.nodes {
			w.controller.watchNode(n)
			w.controller.watchPods(n)
			w.controller.reconcile(n, landsLate)
		}
	},
	"land a write": func(w *world, _ *node, c int) {
		if len(w.inFlight) > 0 {
			chosen := pick(c, w.inFlight...)
			w.land(func(request *write) bool { return request == chosen })
		}
	},
	"daemonsets": func(w *world, n *node, _ int) { w.runDaemonSets(n) },
	"kubelet":    func(w *world, n *node, _ int) { w.runKubelet(n) },
	"progress": func(w *world, _ *node, c int) {
		for range 1 + c {
			for _, n := range w.nodes {
				w.schedule(n)
				w.step(n)
			}
			w.pass(time.Second)
		}
	},
}

func kinds[Event any](table map[string]Event) *rapid.Generator[string] {
	return rapid.SampledFrom(slices.Sorted(maps.Keys(table)))
}

var histories = historiesOf(kinds(happenings), kinds(turns), rapid.Just("progress"))

func historiesOf(kinds ...*rapid.Generator[string]) *rapid.Generator[[]event] {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) event {
		return event{
			Kind:   rapid.OneOf(kinds...).Draw(t, "kind"),
			Node:   rapid.IntRange(0, 5).Draw(t, "node"),
			Choice: rapid.IntRange(0, 6).Draw(t, "choice"),
		}
	}), 40, 120)
}

var withoutGPURule = document("Rule", "no-gpu", `when: "!hasDevice('nvidia-gpu')", driver: {modules: [{name: fallback}]}`)

func play(history []event, broken sabotage) *world {
	w := newWorld([]string{"a", npu, gpu, conbee}, []string{"a", npu, conbee, nic}, []string{"a", npu, gpu}, []string{"canary", npu, gpu, nic}, []string{"a", "b", conbee}, nil)
	w.setLabel(w.nodes[5], corev1.LabelOSStable, "windows")
	w.documents.extra = withoutGPURule
	if slices.ContainsFunc(history, func(e event) bool { return ailments[e.Kind] != nil }) {
		w.fitCards(w.nodes[:4]...)
	}
	w.documents.stack.present = slices.ContainsFunc(history, func(e event) bool { return stackHappenings[e.Kind] != nil })
	w.sabotage, w.documents.built = broken, history[0].Node%2 == 0
	w.restartController()
	w.run()
	// A third of the histories have stages from the start, half have windows, and half begin by switching to DRA.
	w.documents.staged, w.documents.windowed = history[0].Node%3 == 1, history[0].Choice%2 == 1
	w.documents.viaDRA = history[len(history)-1].Choice%2 == 1
	w.controller.load()
	w.log = nil
	for _, e := range history {
		w.logf("* %s on n%d (%d)", e.Kind, e.Node, e.Choice)
		if happen := happenings[e.Kind]; happen != nil {
			happen(w, w.nodes[e.Node], e.Choice)
		} else if happen := stackHappenings[e.Kind]; happen != nil {
			happen(w, w.nodes[e.Node], e.Choice)
		} else if ail := ailments[e.Kind]; ail != nil {
			ail(w, w.nodes[e.Node%4], e.Choice)
		} else {
			turns[e.Kind](w, w.nodes[e.Node], e.Choice)
		}
	}
	w.heal()
	return w
}

// heal ends every fault, as an admin would, and lets the cluster settle.
func (w *world) heal() {
	w.logf("* the faults stop")
	w.policy, w.daemonSetWorkerStalls = policy{}, false
	d := &w.documents
	clear(d.broken)
	clear(d.deleted)
	d.windowed, d.waits = false, false
	if d.budget == "0" {
		d.budget = "1"
	}
	if d.driverVersion == badVersion {
		d.driverVersion = 1
	}
	for _, n := range w.nodes {
		n.protected, n.machine.LacksHeaders = false, false
		w.mendCards(n)
		if n.machine.Kernel[0] != '6' {
			n.machine.Kernel = "6.8.0"
			n.machine.Reboot()
		}
		w.report(n, true)
		w.setLabel(n, label.Scanned, "true")
		w.setLabel(n, label.Hold, "")
		w.setLabel(n, label.LostPrefix+"plugin", "")
		if n.object.Labels[mode] == "nonsense" {
			w.setLabel(n, mode, "")
		}
		w.setAnnotation(n, "example.com/sandbox", "")
		if n.object.Annotations[versionAnnotation] != "2" {
			w.setAnnotation(n, versionAnnotation, "")
		}
	}
	// The pauses outlast the grace for deleted documents, and any back-off.
	for _, pause := range []time.Duration{2 * deleteGrace, 6 * time.Hour, time.Hour, time.Hour, time.Hour, 0} {
		w.unblockStage()
		for _, n := range w.nodes {
			w.heedAdvice(n)
		}
		if !w.run() {
			w.violate(w.nodes[0], "the cluster never comes to rest")
			return
		}
		w.pass(pause)
	}
	for _, n := range w.nodes {
		w.checkRules(n, w.documents.expectedRules(n.object.Labels))
	}
	w.checkSettled()
}

// unblockStage does what `status` says if the canary cannot try an edit.
func (w *world) unblockStage() {
	pool := w.stages().Pools["a"]
	for _, id := range pool.Edits() {
		if edit := pool.Waiting[id]; edit.Wait.Reason == state.NoCanary || strings.HasSuffix(edit.Wait.Message, string(state.SkipLabel)) {
			w.documents.staged = false
		}
	}
	w.controller.load()
}

// heedAdvice takes off a label if the node's status says that a rule waits for that.
func (w *world) heedAdvice(n *node) {
	for _, name := range slices.Sorted(maps.Keys(n.state().Rules)) {
		rule := n.state().Rules[name]
		if user := n.userPod(); (rule.Reason == state.ClaimInUse || strings.Contains(rule.Message, "has no controller")) && user != nil {
			w.terminate(user)
		}
		if rule.Reason == state.FewerDevices {
			w.mendCards(n)
		}
		if rule.Reason == state.SeveralPools || strings.Contains(rule.Message, "several pools") {
			w.setLabel(n, "b", "")
		}
		if _, key, found := strings.Cut(rule.Message, "but stays: the node is labelled "); found && rule.Reason == state.Predecessor {
			w.setLabel(n, strings.TrimSuffix(key, "=true"), "")
		}
		// A mode is not reached while a skip keeps the former one's driver on the host.
		if rule.Phase == state.Skipped && otherMode[name] != nil && n.state().Modes["npu"] == "" {
			w.setLabel(n, label.SkipPrefix+name, "")
		}
	}
}

// shorten drops each event that a failing history fails without. rapid cannot go below the generator's least length.
func shorten(history []event, play func([]event, sabotage) *world) []event {
	for i := len(history) - 1; i >= 0; i-- {
		if shorter := slices.Concat(history[:i], history[i+1:]); len(shorter) > 0 && len(play(shorter, sabotage{}).violations) > 0 {
			history = shorter
		}
	}
	return history
}

func setRapidDefault(t *testing.T, name, value string) {
	f := flag.Lookup(name)
	if f.Value.String() != f.DefValue {
		return
	}
	if err := f.Value.Set(value); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.Value.Set(f.DefValue) })
}

// TestHistories plays 100 histories; -rapid.checks=100000 plays more, and -rapid.seed others.
func TestHistories(t *testing.T) { checkHistories(t, histories, play) }

func checkHistories(t *testing.T, histories *rapid.Generator[[]event], play func([]event, sabotage) *world) {
	setRapidDefault(t, "rapid.seed", "1")
	setRapidDefault(t, "rapid.shrinktime", "0")
	var failing []event
	defer func() {
		if failing != nil {
			w := play(shorten(shorten(failing, play), play), sabotage{})
			t.Logf("shortened, it ends in %s\n\n%s", w.violations[0], strings.Join(w.log[:min(len(w.log), 400)], "\n"))
		}
	}()
	rapid.Check(t, func(t *rapid.T) {
		history := histories.Draw(t, "history")
		if w := play(history, sabotage{}); len(w.violations) > 0 {
			failing = history
			t.Fatal(w.violations[0])
		}
	})
}

func TestHistoriesCatchABrokenController(t *testing.T) {
	for violation, broken := range map[string]sabotage{
		"budget is exceeded":           {overlookGrants: true},
		"has not soaked on the canary": {overlookCanaries: true},
	} {
		caught := false
		for seed := 0; seed < 200 && !caught; seed++ {
			caught = slices.ContainsFunc(play(histories.Example(seed), broken).violations, func(v string) bool { return strings.Contains(v, violation) })
		}
		if !caught {
			t.Errorf("none of 200 histories with a broken controller ends in %q", violation)
		}
	}
}
