package sim

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

func orphan(object *corev1.Pod) { object.OwnerReferences = nil }

func tolerateAll(object *corev1.Pod) {
	object.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

const usesGPU = "resources: [example.com/gpu]"

func TestAPodInTheWayKeepsOnlyItsOwnNodeFromASlot(t *testing.T) {
	for says, change := range map[string]func(*corev1.Pod){"has no controller": orphan, "has the device and tolerates every taint": tolerateAll} {
		s := begin(t, alike(2, "a")...)
		n := s.nodes[0]
		s.put(imageRule("v1", usesGPU))
		s.editPod(n.userPod(), change)
		s.events = nil
		s.put(imageRule("v2", usesGPU))
		s.expectStatus(n, "imaged", state.Waiting, state.PodInTheWay, "pod ml/infer-n0 "+says)
		s.expect("events", s.events, []string{"PodInTheWay", "SlotTaken", "SlotFreed"})
		s.expect("the other node", s.reasons("imaged")["Ready"], 1)

		// Neither time nor further plans cost a write, or any list but the probes'.
		writes, lists, began := len(n.formerStates), n.podLists, s.now
		for range 20 {
			s.setLabel(n, "nudge", s.nextSerial())
			s.editPod(n.userPod(), func(*corev1.Pod) {})
			s.step(n)
			s.pass(time.Second)
		}
		s.expect("writes", len(n.formerStates), writes)
		s.expect("lists", n.podLists-lists, int(s.now.Sub(began)/probePause))

		s.terminate(n.userPod())
		s.after(probePause)
		s.checkSettled()
	}
}

func TestOnlyANodeWhoseTurnHasComeHasItsPodsListed(t *testing.T) {
	s := withBlockedDrains(t, 3, "1")
	s.put(imageRule("v2", ""))
	s.expect("lists of the waiting nodes", s.nodes[1].podLists+s.nodes[2].podLists, 0)
}

func TestForceEvictsABarePod(t *testing.T) {
	s := begin(t, nil)
	s.put(imageRule("v1", ""))
	s.editPod(s.nodes[0].userPod(), orphan)
	s.put(imageRule("v2", ""))
	s.expectStatus(s.nodes[0], "imaged", state.Waiting, state.PodInTheWay, "rollout.force")
	wanted := s.nodes[0].state().Rules["imaged"].Wanted.Revision
	s.deeds()
	s.forces = true
	s.put(imageRule("v2", "force: true, waitFor: {matchLabels: {app: other}}, waitTimeout: 1h"))
	s.expect("deeds", s.deeds(), []string{"n0: evict infer-n0", "n0: displace imaged: Done"})
	s.expect("the revision", s.nodes[0].state().Rules["imaged"].Revision, wanted)
}

func TestABarePodThatArrivesWithTheTaintGetsTheSlotFreed(t *testing.T) {
	s := begin(t, nil)
	n := s.nodes[0]
	s.put(imageRule("v1", ""))
	s.documents.extra = imageRule("v2", "")
	s.controller.load()
	s.stepUntil(n, func() bool { return rollout.Tainted(n.object) })
	s.editPod(n.userPod(), orphan)
	s.settle()
	s.expectStatus(n, "imaged", state.Waiting, state.PodInTheWay, "has no controller")
	s.expect("tainted", s.tainted(), []string{})
}

func TestAUserThatGetsTheDeviceAfterTheDrainIsEvictedBeforeTheUnload(t *testing.T) {
	s := begin(t, nil)
	n := s.nodes[0]
	late := n.userPod().object.DeepCopy()
	tolerateAll(late)
	s.put(imageRule("v1", usesGPU))
	s.documents.extra = imageRule("v2", usesGPU)
	s.controller.load()
	s.stepUntil(n, func() bool { return rollout.Tainted(n.object) && n.userPod() == nil })
	s.addPod(n, &pod{}, late.ObjectMeta, late.Spec)
	s.deeds()
	s.settle()
	s.expect("deeds", s.deeds(), []string{"n0: evict infer-n0", "n0: displace imaged: Done"})
}

// withAJobAtTheWindowsEnd returns a node that has taken its slot at twenty past, and whose window has closed since.
func withAJobAtTheWindowsEnd(t *testing.T) (scenario, *node) {
	const waits = "waitFor: {matchLabels: {app: infer}}, waitTimeout: 12m"
	s := withClosedWindow(t, 1)
	s.put(imageRule("v1", waits))
	s.put(imageRule("v2", waits))
	s.passUntil(20)
	s.passUntil(31)
	s.expectStatus(s.nodes[0], "imaged", state.Waiting, state.PodsFinishing, "until 2026-01-01 00:32")
	s.deeds()
	return s, s.nodes[0]
}

func TestAWaitThatOutlastsTheWindowEvictsNothing(t *testing.T) {
	s, n := withAJobAtTheWindowsEnd(t)
	s.passUntil(33)
	s.expectStatus(n, "imaged", state.Waiting, state.WindowClosed, "00:40:00")
	s.expect("tainted", s.tainted(), []string{})
	s.expect("deeds", s.deeds(), []string{})
}

func TestAJobThatEndsAfterTheWindowLetsTheChangeFinish(t *testing.T) {
	s, n := withAJobAtTheWindowsEnd(t)
	s.terminate(n.userPod())
	s.passUntil(32)
	s.expect("deeds", s.deeds(), []string{"n0: displace imaged: Done"})
}

func TestAWaitEndsWithTheWindowIfAnotherPodWouldHaveToBeEvicted(t *testing.T) {
	s, n := withAJobAtTheWindowsEnd(t)
	s.editPod(n.userPod(), func(object *corev1.Pod) { object.Labels = nil })
	s.after(30 * time.Second)
	s.expect("tainted", s.tainted(), []string{})
	s.expect("deeds", s.deeds(), []string{})
}

func TestADrainThatHasBegunFinishesWithoutAnEditThatComesAfterTheWindow(t *testing.T) {
	s := withClosedWindow(t, 1)
	n := s.nodes[0]
	s.put(imageRule("v1", ""))
	n.protected, s.documents.driverVersion = true, 2
	s.passUntil(20)
	s.passUntil(26)
	s.put(imageRule("v2", ""))
	n.protected = false
	s.passUntil(27)
	s.expectRunning("driver", "driver:2")
	s.expectStatus(n, "imaged", state.Waiting, state.WindowClosed, "00:40:00")
}

func TestNowFreesThePendingChangesFromTheWindowAndNoLaterOne(t *testing.T) {
	s := withClosedWindow(t, 3)
	n := s.nodes[0]
	s.setAnnotation(s.nodes[2], label.NowAnnotation, "too early")
	s.settle()
	n.protected, s.documents.driverVersion = true, 2
	s.settle()
	s.setAnnotation(n, label.NowAnnotation, "1")
	s.setAnnotation(s.nodes[1], label.NowAnnotation, "1")
	s.settle()
	s.expectStatus(s.nodes[1], "driver", state.Waiting, state.NoSlot, "")

	s.restartController()
	n.protected = false
	s.after(probePause)
	s.expectRunning("driver", "driver:2", "driver:2", "driver:1")

	s.documents.driverVersion = 4
	s.settle()
	s.expect("reasons after another edit", s.reasons("driver"), map[string]int{"Waiting WindowClosed": 3})
	s.setAnnotation(n, label.NowAnnotation, "2")
	s.settle()
	s.expectRunning("driver", "driver:4", "driver:2", "driver:1")
}

func TestNowDoesNotCoverAnEditThatComesWhileTheNodeWaits(t *testing.T) {
	s := withClosedWindow(t, 1)
	n := s.nodes[0]
	s.documents.driverVersion, s.documents.budget = 2, "0"
	s.settle()
	s.setAnnotation(n, label.NowAnnotation, "1")
	s.settle()
	s.expectStatus(n, "driver", state.Waiting, state.PoolPaused, "")
	s.documents.driverVersion, s.documents.budget = 4, "1"
	s.settle()
	s.expectStatus(n, "driver", state.Waiting, state.WindowClosed, "")
}
