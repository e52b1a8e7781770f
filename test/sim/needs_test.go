package sim

import (
	"testing"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// moduleRule loads one module with one parameter.
type moduleRule struct {
	name, module string
	level        int
	off, unload  bool
	// more is further fields of its spec.
	more string
}

func (r moduleRule) String() string {
	return document("Rule", r.name, `when: "%t", driver: {modules: [{name: %s, parameters: {level: %d}}]}, rollout: {unload: %t, drain: All}, %s`,
		!r.off, r.module, r.level, r.unload, r.more)
}

// daemonAfter needs a slot whenever one of the rules comes, goes or changes.
func daemonAfter(names string) string {
	return document("Rule", "daemon", `when: "true", after: [%s], rollout: {drain: All}, driver: {daemon: {spec: {containers: [{name: main, image: d}]}}}`, names)
}

func TestADaemonWaitsOutAConflictWithoutASlotHoweverThatEnds(t *testing.T) {
	for name, mended := range map[string]moduleRule{
		"the incumbent leaves":             {off: true},
		"the incumbent leaves and unloads": {off: true, unload: true},
		"the incumbent is made to agree":   {level: 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, nil)
			one, two := moduleRule{name: "one", module: "apex"}, moduleRule{name: "two", module: "apex", level: 2, off: true}
			put := func() { s.put(one.String() + two.String() + daemonAfter("one, two")) }
			put()
			two.off = false
			put()
			s.expectStatus(s.nodes[0], "two", state.Waiting, state.Conflict, "one was there first")
			s.expectStatus(s.nodes[0], "daemon", state.Waiting, state.Dependency, "needs two")
			s.expect("tainted", s.tainted(), []string{})

			one.off, one.unload, one.level = mended.off, mended.unload, mended.level
			put()
			s.checkSettled()
		})
	}
}

func TestADaemonCanFollowARuleThatIsOrderedAfterALeaver(t *testing.T) {
	s := begin(t, nil)
	for _, switched := range []bool{false, true} {
		s.put(moduleRule{name: "old", module: "a", off: switched}.String() +
			moduleRule{name: "new", module: "b", off: !switched, more: "after: old"}.String() + daemonAfter("old, new"))
	}
	s.expect("ready", s.nodes[0].ready(), []string{"daemon", "new"})
}

func TestTheFootOfAChainGetsItsSlotAfterAReboot(t *testing.T) {
	s := begin(t, nil)
	n := s.nodes[0]
	s.put(moduleRule{name: "base", module: "a"}.String() + moduleRule{name: "mid", module: "b", more: "requires: base"}.String() + daemonAfter("mid"))
	s.reboot(n)
	n.machine.Loaded["a"] = "as udev loads it"
	s.settle()
	s.expect("ready", n.ready(), []string{"base", "daemon", "mid"})
}

func TestAHeldDaemonKeepsNoSlotForARuleThatIsSkipped(t *testing.T) {
	for _, relation := range []string{"requires", "after"} {
		s := begin(t, nil)
		n := s.nodes[0]
		s.put(moduleRule{name: "base", module: "a"}.String() +
			randomRule{kind: "daemon", moduleRule: moduleRule{name: "daemon", more: "mode: {npu: container}, " + relation + ": base"}}.String())
		s.setLabel(n, label.Hold, "true")
		s.setLabel(n, mode, "vm")
		s.setLabel(n, label.SkipPrefix+"base", "true")
		s.settle()
		s.expect("ready", n.ready(), []string{})
		s.expect("tainted", s.tainted(), []string{})
	}
}
