package sim

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// brokenSource is the source that does not compile.
const brokenSource = "/broken"

func builtRule(source string, level int) string {
	return document("Rule", "built", `when: "true", rollout: {drain: All},
  driver: {modules: [{name: demo, parameters: {level: %d}}], build: {image: builder, source: {path: %s}}}`, level, source)
}

func withBuiltRule(t *testing.T) (scenario, *node) {
	s := begin(t, []string{"a"})
	s.put(builtRule("/v1", 0))
	s.expect("deeds of a first load", s.deeds(), []string{"n0: build built: Done"})
	s.expect("ready", s.nodes[0].ready(), []string{"built"})
	return s, s.nodes[0]
}

func TestOnlyANewKernelOrRecipeIsCompiled(t *testing.T) {
	s, n := withBuiltRule(t)
	s.reboot(n)
	s.settle()
	s.expect("deeds of a reboot", s.deeds(), []string{})

	s.put(builtRule("/v2", 0))
	s.expect("deeds of a new recipe", s.deeds(), []string{"n0: build built: Done", "n0: evict infer-n0", "n0: displace built: Done"})
	s.put(builtRule("/v2", 1))
	s.put(builtRule("/v1", 0))
	s.expect("compiled after a new parameter and a revert", n.machine.Compiled, 2)
	s.deeds()

	s.schedule(n)
	n.machine.Kernel = "6.9.0"
	s.reboot(n)
	s.settle()
	s.expect("deeds of a new kernel", s.deeds(), []string{"n0: build built: Done"})
	s.expect("compiled", n.machine.Compiled, 3)
	s.checkSettled()
}

func TestAFailedBuildDrainsNothingAndBacksOff(t *testing.T) {
	s, n := withBuiltRule(t)
	s.put(builtRule(brokenSource, 0))
	s.expectStatus(n, "built", state.Held, state.BuildFailed, "compiling failed")
	s.expect("ready", n.ready(), []string{"built"})
	s.expect("deeds", s.deeds(), []string{"n0: build built: Failed"})

	var minutes []int
	for minute := 1; minute <= 20; minute++ {
		s.pass(time.Minute)
		if s.settle(); len(s.deeds()) > 0 {
			minutes = append(minutes, minute)
		}
	}
	s.expect("the minutes at which it was tried again", minutes, []int{1, 3, 7, 15})

	s.put(builtRule("/v1", 0))
	s.expect("deeds of the revert", s.deeds(), []string{})
	s.checkSettled()
}

func TestAFirstBuildThatFailsIsMendedByAnEdit(t *testing.T) {
	s := begin(t, []string{"a"})
	n := s.nodes[0]
	s.put(builtRule(brokenSource, 0))
	s.expectStatus(n, "built", state.Held, state.BuildFailed, "compiling failed")
	s.put(builtRule("/v1", 0))
	s.expect("deeds", s.deeds(), []string{"n0: build built: Failed", "n0: build built: Done"})
	s.checkSettled()
}

func TestARecipeThatIsEditedDuringItsDisruptionIsStillBuilt(t *testing.T) {
	s, n := withBuiltRule(t)
	s.documents.extra = builtRule("/v2", 0)
	s.controller.load()
	s.stepUntil(n, func() bool { return n.state().Disruption != nil && n.state().Disruption.Committed })
	s.put(builtRule("/v3", 0))
	s.expect("compiled", n.machine.Compiled, 3)
	s.checkSettled()
}

func TestFailedBuildsKeepNoOtherNodeFromItsDriver(t *testing.T) {
	s := begin(t, alike(5, "a")...)
	s.put(builtRule("/v1", 0))
	for i, n := range s.nodes {
		n.machine.Kernel, n.machine.LacksHeaders = "6.9.0", i < 3
		s.reboot(n)
		s.settle()
	}
	s.expect("reasons", s.reasons("built"), map[string]int{"Held BuildFailed": 3, "Ready": 2})
}

func TestABuildOutlastsAMissedHeartbeat(t *testing.T) {
	s, n := withBuiltRule(t)
	s.documents.extra = builtRule("/v2", 0)
	s.controller.load()
	building := func() bool {
		return slices.ContainsFunc(n.pods, func(p *pod) bool { return p.task != nil && p.object.DeletionTimestamp == nil })
	}
	for range 5 {
		s.controller.takeTurn(n)
	}
	s.report(n, false)
	s.settle()
	s.expect("whether the build's pod is still there", building(), true)
}

func TestALostBuildIsMadeAgain(t *testing.T) {
	s, n := withBuiltRule(t)
	clear(n.machine.Kept)
	s.reboot(n)
	s.settle()
	s.pass(time.Minute)
	s.settle()
	s.expect("deeds", s.deeds(), []string{"n0: build built: Done"})
	s.checkSettled()
}

// labelBuilds does the part of the source and of NFD.
func (s scenario) labelBuilds(n *node) {
	for key := range n.machine.Kept {
		s.setLabel(n, label.BuiltPrefix+key, "true")
	}
	s.settle()
}

// withLabelledBuild leaves nodes that keep a build, and no longer have its rule.
func withLabelledBuild(t *testing.T, nodes int) scenario {
	s := begin(t, alike(nodes, "a")...)
	s.put(builtRule("/v1", 0))
	s.put(strings.Replace(builtRule("/v1", 0), `"true"`, `"false"`, 1))
	for _, n := range s.nodes {
		s.labelBuilds(n)
		s.reboot(n)
		s.settle()
	}
	s.deeds()
	return s
}

func TestALabelledBuildNeedsNoPodUnlessADrainDependsOnIt(t *testing.T) {
	s := withLabelledBuild(t, 1)
	n := s.nodes[0]
	s.put(builtRule("/v1", 0))
	s.expect("deeds", s.deeds(), []string{})
	s.expect("ready", n.ready(), []string{"built"})

	s.schedule(n)
	clear(n.machine.Kept)
	n.machine.LacksHeaders = true
	s.put(builtRule("/v1", 1))
	s.expect("deeds of an edit, with a label that is wrong", s.deeds(), []string{"n0: build built: Failed"})
}

func TestWrongLabelsKeepNoOtherNodeFromItsDriver(t *testing.T) {
	s := withLabelledBuild(t, 5)
	for _, n := range s.nodes[:3] {
		clear(n.machine.Kept)
		n.machine.LacksHeaders = true
	}
	s.put(builtRule("/v1", 0))
	s.expect("reasons", s.reasons("built"), map[string]int{"Held BuildFailed": 3, "Ready": 2})
}
