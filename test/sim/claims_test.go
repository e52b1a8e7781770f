package sim

import (
	"testing"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

const app = `workload: {spec: {containers: [{name: main, image: app}]}}`

func loading(name, when string, level int, more string) string {
	return document("Rule", name, `when: "%s", driver: {modules: [{name: apex, parameters: {level: %d}}]}, rollout: {resources: ["example.com/*"]}, %s`, when, level, more)
}

func (s scenario) put(extra string) {
	s.documents.extra = extra
	s.settle()
}

func TestRulesThatShareAModuleChangeTogether(t *testing.T) {
	s := begin(t, nil)
	s.put(loading("one", "true", 1, "") + loading("two", "true", 1, ""))
	s.put(loading("one", "true", 2, "") + loading("two", "true", 2, ""))
	s.expect("deeds", s.deeds(), []string{"n0: evict infer-n0", "n0: displace one: Done", "n0: displace two: Done"})
	s.checkSettled()
}

func TestConflictLeavesTheIncumbent(t *testing.T) {
	s := begin(t, nil)
	s.put(loading("one", "true", 1, ""))
	s.put(loading("one", "true", 1, "") + loading("two", "true", 2, ""))
	s.expectStatus(s.nodes[0], "two", state.Waiting, state.Conflict, "one was there first")
	s.expect("deeds", s.deeds(), []string{})
}

func TestDriverCanMoveToARuleOfItsOwn(t *testing.T) {
	for _, order := range []string{"", "requires: own, "} {
		s := begin(t, nil)
		s.put(loading("app", "true", 1, app))
		s.put(loading("own", "true", 2, "") + document("Rule", "app", `when: "true", %s%s`, order, app))
		s.checkSettled()
	}
}

func TestHeldNodeGetsTheRuleThatItsNewKernelCallsFor(t *testing.T) {
	s := begin(t, nil)
	n := s.nodes[0]
	s.put(loading("old", "!kernelAtLeast('6.8')", 1, "group: g") + loading("new", "kernelAtLeast('6.8')", 2, "group: g"))
	s.setLabel(n, label.Hold, "true")
	s.settle()
	n.machine.Kernel = "6.8.0"
	s.reboot(n)
	s.settle()
	s.expect("ready", n.ready(), []string{"new"})
}

func TestModeIsNotReachedBeforeALateDeviceIsBound(t *testing.T) {
	s := begin(t, []string{"a"})
	n := s.nodes[0]
	s.documents.budget = "0"
	s.setLabel(n, mode, "vm")
	s.settle()
	s.setLabel(n, npu, "true")
	s.settle()
	s.expect("its mode", n.object.Labels[label.ModePrefix+"npu"], "")
	s.documents.budget = "1"
	s.settle()
	s.checkSettled()
}
