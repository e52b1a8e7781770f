package cluster_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/test/internal/kubelets"
)

// pluginRule depends on the driver, so judgeDisruptions wants its pod gone too.
var pluginRule = workloadRule("plugin", "plugin", everywhere+", requires: [driver]")

func without(names []string, these ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(these, name) })
}

func TestADriverChangeAcrossThirtyNodes(t *testing.T) {
	changeThirtyNodes(newRig(t), func(...state.Step) {})
}

func TestADriverChangeWithTheControllerKilledAtEachStep(t *testing.T) {
	r := install(t, borrowPlane(t))
	changeThirtyNodes(r, r.startCrashingController().killAfter)
}

// changeThirtyNodes calls before ahead of each change, with the steps that it will take nodes through.
func changeThirtyNodes(r *rig, before func(...state.Step)) {
	const protected, cordoned, busy, shared = "big-01", "big-02", "small-01", "shared"
	r.addNodes("big", 20, inPools("big"))
	r.addNodes("small", 9, inPools("small"))
	r.addNode(shared, inPools("big", "small"))
	all, changing := r.nodes, without(r.nodes, shared)
	roll := func(image string) {
		r.put("rules", pool("big", "20%"), pool("small", "2"), pluginRule, driverRule(image, "rebootIfNeeded: true", "drain: DeviceUsers"))
	}
	settled := together([]func() error{r.loaded("v2", changing...), r.tainted(), r.runs("driver", all...), r.runs("plugin", all...)})

	roll("v1")
	r.addApp("user", all...)
	r.addApp("bystander", "big-03", "small-03")
	r.patchNode(cordoned, map[string]any{"spec": map[string]any{"unschedulable": true}})
	r.kubelets.Alter(busy, func(h *kubelets.Host) { h.Busy = true })
	lift := r.protect(protected)
	r.eventually(r.runs("driver", all...), r.runs("plugin", all...), r.suffered(nil, all...))
	r.watchBudgets(map[string]int{"big": 4, "small": 2})

	r.step("a PodDisruptionBudget holds its node and no other", func() {
		before(state.StepDrain, state.StepLeave, state.StepUndo, state.StepApply, state.StepReboot, state.StepVerify, slotFreed)
		roll("v2")
		r.eventually(r.loaded("v2", without(changing, protected)...), r.tainted(protected),
			r.says(protected, "driver", state.Draining, "PodDisruptionBudget "+r.apps+"/keep allows no eviction of user-"+protected))
		r.stays(r.loaded("v1", protected), r.hasApp("user", protected, shared))
	})

	r.step("each host is disrupted once", func() {
		lift()
		r.eventually(settled)
		r.check(r.suffered(oneDisplacement, without(changing, busy)...)())
		r.check(r.suffered([]protocol.Command{protocol.CommandReboot}, busy)())
	})

	var failed []string
	r.step("a failing driver stops at the budget", func() {
		before(state.StepApply)
		r.refuseImage("v3", all...)
		roll("v3")
		r.eventually(func() error {
			failed = r.nodesWhere(rollout.Tainted)
			checks := []func() error{func() error { return same("the number of tainted nodes", len(failed), 4+2) }}
			for _, node := range failed {
				checks = append(checks, r.says(node, "driver", state.ApplyFailed, "refuses the modules of v3"))
			}
			return together(checks)()
		})
		r.stays(r.tainted(failed...), r.loaded("v2", without(changing, failed...)...))
	})

	r.step("reverting it recovers", func() {
		before(state.StepLeave, state.StepVerify)
		roll("v2")
		r.eventually(settled, r.hasDaemonSets("driver", 2))
		r.check(r.suffered(oneDisplacement, without(changing, append(failed, busy)...)...)())
	})

	r.step("the cordon, the bystanders and the node in two pools are as they were", func() {
		r.check(same("cordoned nodes", r.nodesWhere(func(node *corev1.Node) bool { return node.Spec.Unschedulable }), []string{cordoned}))
		r.stays(r.hasApp("bystander", "big-03", "small-03"), r.hasApp("user", shared),
			r.loaded("v1", shared), r.suffered(nil, shared), r.says(shared, "driver", state.SeveralPools, "big and small"))
	})
}
