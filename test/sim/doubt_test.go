package sim

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/controller/nodecache"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

func TestARestoredAnnotationStopsNoDaemon(t *testing.T) {
	s := begin(t, alike(3, "a", gpu)...)
	var saved []string
	for _, n := range s.nodes {
		saved = append(saved, n.object.Annotations[label.StateAnnotation])
	}
	s.documents.daemonVersion++
	s.settle()
	var pods []*pod
	for i, n := range s.nodes {
		s.schedule(n)
		pods = append(pods, n.podOf("gpu"))
		s.putState(n, saved[i])
	}
	s.deeds()
	s.settle()
	s.expect("deeds", s.deeds(), []string{})
	for i, n := range s.nodes {
		s.expect("whether the daemon's pod is the same", n.podOf("gpu") == pods[i], true)
	}
	s.checkSettled()
}

func TestAnnotationsRestoredFromMidChangeDrainNoNode(t *testing.T) {
	for _, step := range []state.Step{state.StepDrain, state.StepLeave, state.StepApply, state.StepVerify} {
		s := begin(t, alike(3, npu)...)
		s.documents.driverVersion = 2
		s.settle()
		for _, n := range s.nodes {
			s.schedule(n)
			for _, text := range n.formerStates {
				if former, _ := state.Parse(text); former.Disruption != nil && former.Disruption.Step == step {
					s.putState(n, text)
				}
			}
			s.expect("whether a state was restored", n.state().Disruption != nil, true)
		}
		s.deeds()
		s.settle()
		s.expect("deeds after restoring "+string(step), s.deeds(), []string{})
		s.checkSettled()
	}
}

func TestAHeldNodeGainsNoRuleFromARestoredAnnotation(t *testing.T) {
	s := begin(t, []string{npu})
	n := s.nodes[0]
	saved := n.object.Annotations[label.StateAnnotation]
	s.setLabel(n, mode, "vm")
	s.settle()
	s.setLabel(n, label.Hold, "true")
	s.putState(n, saved)
	s.settle()
	s.expect("ready", n.ready(), []string{"sandbox", "vfio"})
}

func TestALateWriteOfAFormerLeaderFindsItsDaemonSet(t *testing.T) {
	s := begin(t, []string{npu})
	n := s.nodes[0]
	s.documents.pluginVersion++
	s.controller.load()
	s.controller.reconcile(n, landsLate)
	s.inFlight[0].landsBy = s.now.Add(requestLimit)
	s.restartController()
	s.pass(requestLimit)
	s.expect("whether the DaemonSet is there", s.revisionOn(n, "plugin") != nil, true)

	s.settle()
	s.pass(nodecache.PendingWriteLifetime)
	s.expect("DaemonSets", len(s.daemonSets), 2)
}

func TestAFailedNodeGetsItsTaintBack(t *testing.T) {
	s := begin(t, alike(2, npu)...)
	s.documents.driverVersion = badVersion
	s.settle()
	s.removeTaint(s.nodes[0], 0)
	s.settle()
	s.expect("tainted", s.tainted(), []string{"n0"})
	s.expect("reasons", s.reasons("driver"), map[string]int{"Failed ApplyFailed": 1, "Waiting NoSlot": 1})
}

func TestANodeWhoseTaintIsAlwaysRemovedBacksOff(t *testing.T) {
	s := begin(t, []string{npu})
	n := s.nodes[0]
	s.documents.driverVersion = 2
	s.controller.load()
	for range 30 {
		s.step(n)
		s.edit(n, func(object *corev1.Node) { object.Spec.Taints = nil })
		n.tampered = true
	}
	s.expectStatus(n, "driver", state.Held, state.TaintRemoved, "keeps removing the taint")
	s.expect("deeds", s.deeds(), []string{})

	s.pass(time.Minute)
	s.settle()
	s.checkSettled()
}

func TestAStateLostMidChangeKeepsTheSlotWhileItsPodActs(t *testing.T) {
	s := begin(t, []string{npu})
	n := s.nodes[0]
	s.documents.driverVersion = 2
	s.controller.load()
	s.stepUntil(n, func() bool { return n.state().Disruption != nil && n.state().Disruption.Step == state.StepApply })
	s.controller.takeTurn(n)
	s.expect("the last pod's task", string(n.pods[len(n.pods)-1].task.Operation), "displace")

	s.putState(n, "")
	s.controller.takeTurn(n)
	s.controller.takeTurn(n)
	s.expect("tainted while the pod is there", s.tainted(), []string{"n0"})
	s.settle()
	s.checkSettled()
}

func TestANodeHoldsOneSlotAndASkipFreesIt(t *testing.T) {
	s := begin(t, []string{"a", npu}, []string{"b", npu}, []string{"a", npu})
	bad := s.nodes[0]
	bad.protected = true
	s.documents.driverVersion = 2
	s.controller.load()
	s.stepUntil(bad, func() bool { return len(s.tainted()) > 0 })
	s.setLabel(bad, "b", "true")
	s.putState(bad, `{"version":2}`)
	s.settle()
	s.expect("pool b's node", s.nodes[1].state().Rules["driver"].Phase, state.Ready)
	s.expect("pool a's other node", s.nodes[2].state().Rules["driver"].Reason, state.NoSlot)

	s.setLabel(bad, label.Skip, "true")
	s.setLabel(bad, "a", "")
	s.setLabel(bad, "a", "true")
	s.settle()
	s.expect("pool a's other node after the skip", s.nodes[2].state().Rules["driver"].Phase, state.Ready)
}

func TestAHoldDoesNotKeepARuleOnAnUntrustedNode(t *testing.T) {
	const trusted = "node-restriction.kubernetes.io/trusted"
	s := begin(t, []string{trusted}, nil)
	good, bad := s.nodes[0], s.nodes[1]
	s.put(document("Rule", "secret", `nodeSelector: {matchLabels: {%s: "true"}}, %s`, trusted, app))
	bad.tampered = true
	s.setLabel(bad, label.Hold, "true")
	s.setLabel(bad, label.RulePrefix+"secret", good.object.Labels[label.RulePrefix+"secret"])
	s.settle()
	s.expect("whether it has the pod", bad.podOf("secret") != nil, false)
}

func TestADaemonWhoseDocumentWasLostKeepsRunning(t *testing.T) {
	s := begin(t, []string{gpu, conbee, npu})
	n := s.nodes[0]
	for _, name := range fileNames {
		s.documents.deleted[name] = true
	}
	s.loseLastGood()
	s.settle()
	s.expect("ready", n.ready(), []string{"gpu", "stick"})
	s.expectStatus(n, "gpu", state.Held, state.DocumentMissing, "restore the document")

	clear(s.documents.deleted)
	s.settle()
	s.expect("deeds", s.deeds(), []string{})
	s.checkSettled()
}

func TestWhatADaemonWithoutADocumentNeedsIsHeld(t *testing.T) {
	s := begin(t, nil)
	n := s.nodes[0]
	base, middle := moduleRule{name: "base", module: "a"}, document("Rule", "middle", `when: "true", requires: base, %s`, app)
	s.put(base.String() + middle + document("Rule", "daemon", `when: "true", requires: middle, %s`, daemonDriver))
	s.deeds()

	base.level++
	s.documents.extra = base.String() + middle
	s.loseLastGood()
	s.settle()
	s.expect("deeds", s.deeds(), []string{})
	s.expect("ready", n.ready(), []string{"base", "daemon", "middle"})
	s.expectStatus(n, "base", state.Held, state.DocumentMissing, "the document of daemon is gone")
}

func TestARuleForAnAbsentDeviceWaitsForTheScan(t *testing.T) {
	const hailo = label.DevicePrefix + "hailo"
	s := begin(t, nil)
	n := s.nodes[0]
	s.replaceNode(n, 0)
	s.setLabel(n, conbee, "true")
	s.put(document("Rule", "negated", `when: "!hasDevice('hailo')", %s`, app) +
		document("Rule", "by-label", `when: "label('%s') != 'true'", %s`, hailo, app) +
		document("Rule", "by-map", `when: "!('%s' in node.labels)", %s`, hailo, app) +
		document("Rule", "by-optional", `when: "node.labels[?'%s.count'].orValue('0') == '0'", %s`, hailo, app) +
		document("Rule", "by-selector", `nodeSelector: {matchExpressions: [{key: %s, operator: DoesNotExist}]}, %s`, hailo, app) +
		document("Rule", "fallback", `when: "true", group: g, %s`, app) +
		document("Rule", "better", `when: "hasDevice('hailo')", group: g, priority: 1, %s`, app) +
		document("Rule", "second", `when: "true", group: h, %s`, app) +
		document("Rule", "first", `when: "true", group: h, priority: 1, workload: {spec: {nodeSelector: {%s: "true"}, containers: [{name: c, image: i}]}}`, hailo) +
		document("Rule", "from-nfd", `when: "hasDevice('conbee') || hasDevice('hailo')", %s`, app) +
		document("Rule", "no-such-device", `when: "!hasDevice('only-in-nfd')", %s`, app))
	s.expect("ready before the scan", n.ready(), []string{"from-nfd", "no-such-device", "stick"})
	s.expectStatus(n, "negated", state.Waiting, state.NotScanned, label.Scanned)
	s.expectStatus(n, "fallback", state.Waiting, state.NotScanned, label.Scanned)

	s.setLabel(n, label.Scanned, "true")
	s.settle()
	s.expect("ready after it", n.ready(), []string{"by-label", "by-map", "by-optional", "by-selector", "fallback", "from-nfd", "negated", "no-such-device", "second", "stick"})
}

func TestAMistypedModeChangesNothing(t *testing.T) {
	s := begin(t, []string{npu}, nil)
	n, fresh := s.nodes[0], s.nodes[1]
	s.setLabel(n, mode, "vm")
	s.settle()
	s.deeds()
	s.setLabel(n, mode, "VM")
	s.replaceNode(fresh, 0)
	s.setLabel(fresh, mode, "VM")
	s.settle()
	s.expect("deeds", s.deeds(), []string{})
	s.expect("ready", n.ready(), []string{"sandbox", "vfio"})
	s.expect("notes", n.state().Notes, []string{mode + ` gives "VM", so the node stays in vm; the modes of npu are container, vm`})
	s.setLabel(n, label.Skip, "true")
	s.settle()
	s.setLabel(n, label.Skip, "")
	s.settle()
	s.expect("ready after a skip", n.ready(), []string{"sandbox", "vfio"})
	s.expect("a new node's mode", fresh.object.Labels[label.ModePrefix+"npu"], "container")
}

func TestANodeThatRebootsInAPausedPoolReturnsOnItsRevision(t *testing.T) {
	s := begin(t, alike(2, "a", npu)...)
	same, upgraded := s.nodes[0], s.nodes[1]
	former := same.state().Rules["driver"].Revision
	s.documents.budget, s.documents.driverVersion = "0", 2
	s.settle()
	upgraded.machine.Kernel = "6.8.0"
	s.reboot(same)
	s.reboot(upgraded)
	s.settle()
	s.expect("its revision", same.state().Rules["driver"].Revision, former)
	s.expect("ready", same.ready(), []string{"driver", "plugin"})
	s.expectStatus(same, "driver", state.Waiting, state.PoolPaused, "paused")
	s.expectStatus(upgraded, "driver", state.Ready, state.Verified, "")
}

func TestANodeThatCannotRunThePodDoesNotGetTheRule(t *testing.T) {
	s := begin(t, nil, nil, []string{"x86"})
	s.setLabel(s.nodes[0], corev1.LabelOSStable, "windows")
	s.put(moduleRule{name: "module", module: "m"}.String() +
		document("Rule", "picky", `when: "true", workload: {spec: {nodeSelector: {x86: "true"}, containers: [{name: c, image: i}]}}`))
	s.expect("on Windows", s.nodes[0].ready(), []string{})
	s.expect("on Linux", s.nodes[1].ready(), []string{"module"})
	s.expect("on x86", s.nodes[2].ready(), []string{"module", "picky"})
}

func TestRemovingTheRetryAnnotationRetriesNothing(t *testing.T) {
	s := begin(t, []string{npu})
	n := s.nodes[0]
	s.setAnnotation(n, label.RetryAnnotation, "1")
	s.documents.driverVersion = badVersion
	s.settle()
	s.deeds()
	s.setAnnotation(n, label.RetryAnnotation, "")
	s.settle()
	s.expect("deeds", s.deeds(), []string{})
}

func TestARefusedPodIsFoundBeforeTheDrain(t *testing.T) {
	s := begin(t, alike(2, npu)...)
	s.policy.refusesPods = true
	s.documents.driverVersion = 2
	s.settle()
	s.expect("deeds", s.deeds(), []string{})
	s.expect("reasons", s.reasons("driver"), map[string]int{"Held PodRejected": 2})
	s.expect("ready", s.nodes[0].ready(), []string{"driver", "plugin"})

	s.policy.refusesPods = false
	s.pass(time.Minute)
	s.settle()
	s.checkSettled()
}

func TestADrainOfAllPodsCordonsAndLiftsOnlyItsOwnCordon(t *testing.T) {
	for _, byAdmin := range []bool{false, true} {
		s := begin(t, []string{npu})
		n := s.nodes[0]
		s.cordon(n, byAdmin)
		n.protected = true
		s.setLabel(n, mode, "vm")
		s.settle()
		s.expect("cordoned during the drain", n.object.Spec.Unschedulable, true)
		n.protected = false
		s.pass(time.Minute)
		s.settle()
		s.expect("ready", n.ready(), []string{"sandbox", "vfio"})
		s.expect("cordoned afterwards", n.object.Spec.Unschedulable, byAdmin)
	}
}
