package sim

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/controller/nodecache"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// crashLoop has a rule's running pod keep exiting, with a termination message.
func (s scenario) crashLoop(n *node, rule, message string) {
	s.editPod(n.podOf(rule), func(object *corev1.Pod) {
		object.Status.Conditions = nil
		object.Status.ContainerStatuses = []corev1.ContainerStatus{{
			Name: "main", RestartCount: 5,
			State:                corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
			LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Message: message}},
		}}
	})
}

func TestADriverThatFailsWhileItsEditWaitsIsToldApart(t *testing.T) {
	for wait, bringAbout := range map[state.Reason]func(scenario){
		state.PoolPaused:    func(s scenario) { s.documents.budget = "0" },
		state.WindowClosed:  func(s scenario) { s.documents.windowed = true; s.pass(10 * time.Minute) },
		state.NoSlot:        func(s scenario) { s.nodes[0].protected = true },
		state.PodsFinishing: func(s scenario) { s.documents.waits, s.documents.budget = true, "2" },
	} {
		t.Run(string(wait), func(t *testing.T) {
			s := begin(t, alike(2, "a", npu)...)
			n := s.nodes[1]
			bringAbout(s)
			s.documents.driverVersion = 2
			s.settle()
			waiting := n.state().Rules["driver"]

			s.pass(time.Minute)
			s.restartController()
			s.settle()
			s.expect("since when it waits", n.state().Rules["driver"].Since, waiting.Since)
			s.crashLoop(n, "driver", "loading\nthe card is gone\n")
			s.settle()
			failing := n.state().Rules["driver"]
			s.expect("the wait", []any{failing.Reason, failing.Wanted}, []any{wait, waiting.Wanted})
			s.expect("whether another revision is wanted", failing.Wanted.Revision != "" && failing.Wanted.Revision != failing.Revision, true)
			s.expect("what runs", failing.Health.Reason, state.PodFailing)
			s.expect("whether it has its last words", strings.HasSuffix(failing.Health.Message, ": the card is gone"), true)
			s.expect("whether it failed later", failing.Health.Since.After(waiting.Since), true)
			s.expect("the Events of it", s.eventsOf(state.PodFailing), 1)
			s.expect("the nodes that the alert counts", s.controller.cache.Census().Phases[nodecache.RulePhase{Rule: "driver", Phase: state.Failed}], 1)
		})
	}
}

func (s scenario) eventsOf(reason state.Reason) (count int) {
	for _, recorded := range s.events {
		if recorded == string(reason) {
			count++
		}
	}
	return count
}

func TestEveryOneShotPodHasATimeLimit(t *testing.T) {
	verifying := func(when bool) string {
		return document("Rule", "host", `when: "%t", driver: {verifyOnly: true, modules: [{name: ib_core}]}, rollout: {unload: true}`, when)
	}
	for command, c := range map[protocol.Command]struct {
		rule  string
		limit time.Duration
		cause func(scenario, *node)
	}{
		protocol.CommandAfterInstall: {"gpu", 10 * time.Minute, func(s scenario, n *node) { s.setLabel(n, gpu, "true") }},
		protocol.CommandCheck:        {"vfio", 10 * time.Minute, func(s scenario, n *node) { s.setLabel(n, mode, "vm") }},
		protocol.CommandBuild:        {"driver", 6 * time.Hour, func(s scenario, _ *node) { s.documents.built = true }},
		protocol.CommandUndo:         {"host", 10 * time.Minute, func(s scenario, _ *node) { s.put(verifying(true)); s.put(verifying(false)) }},
	} {
		t.Run(string(command), func(t *testing.T) {
			s := begin(t, []string{npu})
			n := s.nodes[0]
			n.machine.Hangs = command
			c.cause(s, n)
			s.settle()
			s.after(c.limit - 2*time.Minute)
			s.expect("who is told before the limit", n.state().Rules[c.rule].Alert(), state.Quiet)
			s.after(2 * time.Minute)
			s.expectStatus(n, c.rule, state.Failed, state.PodFailing, "has not finished within "+c.limit.String())

			n.machine.Hangs = ""
			s.settle()
			s.after(time.Minute)
			s.checkSettled()
		})
	}
}

// join replaces a node by one with the start-up taint and an NPU, and reports whether it keeps the taint.
func (s scenario) join(n *node) (keepsTaint func() bool) {
	s.replaceNode(n, 1)
	s.setLabel(n, label.Scanned, "true")
	s.setLabel(n, npu, "true")
	s.settle()
	return func() bool { return slices.Contains(n.object.Spec.Taints, startupTaint) }
}

func (s scenario) deleteAllFiles() {
	for _, name := range fileNames {
		s.documents.deleted[name] = true
	}
	s.settle()
	s.after(2 * deleteGrace)
}

func TestANodeKeepsItsStartupTaintUntilItsRulesHaveArrived(t *testing.T) {
	s := begin(t, nil)
	s.deleteAllFiles()
	keepsTaint := s.join(s.nodes[0])
	s.expect("whether it has the taint without any rule", keepsTaint(), true)

	s.documents.deleted["stick"], s.documents.deleted["mode"], s.documents.deleted["driver"], s.documents.broken["driver"] = false, false, false, true
	s.settle()
	s.expect("whether it has the taint while its driver's file is broken", keepsTaint(), true)

	clear(s.documents.broken)
	s.settle()
	s.expect("ready, and whether it has the taint", []any{s.nodes[0].ready(), keepsTaint()}, []any{[]string{"driver"}, false})
}

func TestABrokenFileKeepsNoTaintInAPoolThatServesWithoutIt(t *testing.T) {
	s := begin(t, []string{npu}, nil)
	s.put("oops: [")
	s.expect("whether it has the taint", s.join(s.nodes[1])(), false)
}

func TestANewRuleThatAwaitsPromotionKeepsTheTaintOnlyWhileItsPoolDoesNotServe(t *testing.T) {
	for _, serves := range []bool{false, true} {
		s := begin(t, []string{"canary"}, []string{"a"}, []string{"a"})
		s.documents.staged = true
		if serves {
			s.setLabel(s.nodes[1], conbee, "true")
		}
		s.settle()
		s.put(document("Rule", "new", `when: "true", %s`, app))
		keepsTaint := s.join(s.nodes[2])
		s.expect("whether it has the taint during the soak", keepsTaint(), !serves)
		s.after(soak)
		s.expect("whether it has the taint afterwards", keepsTaint(), false)
	}
}
