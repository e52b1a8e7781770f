package cluster_test

import (
	"testing"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

func TestSkipLabelsRemovePodsAndLeaveTheHost(t *testing.T) {
	r := newRig(t)
	all := []string{"all", "one", "misspelt"}
	for _, node := range all {
		r.addNode(node, nil)
	}
	r.put("rules", driverRule("v1", "unload: true"), workloadRule("app", "v1", everywhere))
	r.eventually(r.runs("driver", all...), r.runs("app", all...))

	r.label("misspelt", label.Skip, "True")
	r.label("all", label.Skip, "true")
	r.label("one", label.SkipPrefix+"app", "true")
	r.eventually(r.runs("driver", "one", "misspelt"), r.runs("app", "misspelt"), r.says("all", "driver", state.SkipLabel, label.Skip))
	r.check(r.loaded("v1", all...)())

	r.label("all", label.Skip, nil)
	r.label("one", label.SkipPrefix+"app", nil)
	r.eventually(r.runs("driver", all...), r.runs("app", all...), r.suffered(nil, all...))
}

func TestAGroupRunsItsHighestMatch(t *testing.T) {
	r := newRig(t)
	r.addNode("a", nil)
	r.addNode("b", labels{"tier": "new"})
	r.put("rules",
		workloadRule("general", "v1", everywhere+", group: plugin, priority: 1"),
		workloadRule("special", "v1", `when: "label('tier') == 'new'", group: plugin, priority: 2`))
	r.eventually(r.runs("general", "a"), r.runs("special", "b"))

	r.label("b", "tier", nil)
	r.eventually(r.runs("general", "a", "b"), r.runs("special"), r.hasDaemonSets("special", 0))
}

func TestEachValueOfAVarHasADaemonSet(t *testing.T) {
	const key = "example.com/version"
	r := newRig(t)
	r.addNode("a", nil)
	r.addNode("b", nil)
	r.annotate("b", key, "2")
	r.put("app", workloadRule("app", "app:$(V)", everywhere+`, vars: {V: {expression: "annotation('`+key+`', '1')", pattern: '[0-9]+'}}`))
	r.eventually(r.runsImage("app", "a", "app:1"), r.runsImage("app", "b", "app:2"), r.hasDaemonSets("app", 2), r.runs("app", "a", "b"))

	kept := r.keepsPods()
	r.annotate("b", key, "$(reboot)")
	r.eventually(r.says("b", "app", "Unresolved", "V"), r.told("Node", "b", "Unresolved"))
	r.restartController()
	r.stays(kept, r.hasDaemonSets("app", 2))

	r.annotate("b", key, nil)
	r.eventually(r.runsImage("app", "b", "app:1"), r.hasDaemonSets("app", 1))
}

func TestAnInstallerRunsOnceForEachBoot(t *testing.T) {
	r := newRig(t)
	r.addNode("a", nil)
	r.put("driver", document("Rule", "driver", everywhere+", driver: {installer: {image: installer}}"))
	installs := func(want int) func() error {
		return func() error { return same("installer pods created", r.created("hwrules-install-"), want) }
	}
	r.eventually(r.runs("driver", "a"))
	r.check(installs(1)())

	r.reboot("a")
	r.eventually(installs(2), r.runs("driver", "a"))
	r.stays(installs(2), r.suffered(nil, "a"))
}
