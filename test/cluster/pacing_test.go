package cluster_test

import (
	"errors"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/kubelets"
)

// withDriver gives every node a user, and runs version v1 of the driver beside the other documents.
func (r *rig) withDriver(others ...string) {
	r.t.Helper()
	r.addApp("user", r.nodes...)
	r.put("rules", append(others, driverRule("v1"))...)
	r.eventually(r.runs("driver", r.nodes...))
}

func TestAFailedNodeKeepsItsSlotUntilItIsGivenAWayOut(t *testing.T) {
	t.Parallel()
	for name, wayOut := range map[string]func(r *rig){
		"retry": func(r *rig) {
			r.annotate("failing", label.RetryAnnotation, "1")
			r.eventually(r.loaded("v2", "failing"), r.runs("driver", "failing", "next"))
		},
		"skip": func(r *rig) { r.label("failing", label.Skip, "true") },
		"deletion": func(r *rig) {
			r.check(r.Client.CoreV1().Nodes().Delete(r.t.Context(), "failing", metav1.DeleteOptions{}))
			r.nodes = without(r.nodes, "failing")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.addNode("failing", nil)
			r.addNode("next", nil)
			r.withDriver()
			r.label("next", label.Hold, "true")
			r.settle()
			r.refuseImage("v2", "failing")
			r.put("rules", driverRule("v2"))
			r.eventually(r.says("failing", "driver", state.ApplyFailed), r.told("Node", "failing", "ApplyFailed", "v2"))

			r.label("next", label.Hold, nil)
			r.refuseImage("", "failing")
			r.eventually(r.says("next", "driver", state.NoSlot, "the default pool"), measures(r.controller, `hwrules_pool_slots_used{pool=""}`, 1))
			r.stays(r.tainted("failing"), r.loaded("v1", "next"))

			wayOut(r)
			r.eventually(r.loaded("v2", "next"), r.tainted())
		})
	}
}

func TestADrainThatTimesOutForcesNothingAndBacksOff(t *testing.T) {
	r := newRig(t)
	r.addNode("a", nil)
	r.withDriver()
	lift, kept := r.protect("a"), r.keepsPods()
	r.put("rules", driverRule("v2", "timeout: 2s"))
	for timeouts := 1; timeouts <= 2; timeouts++ {
		r.eventually(r.tainted(), r.says("a", "driver", state.DrainTimedOut, "tried again at"), func() error {
			progress, err := r.progress("a")
			if err != nil || progress.Backoff == nil || progress.Backoff.Timeouts < timeouts {
				return errors.Join(err, fmt.Errorf("the back-off is %+v", progress.Backoff))
			}
			return nil
		})
	}
	r.eventually(r.told("Node", "a", "DrainTimedOut", "PodDisruptionBudget"), kept, r.hasApp("user", "a"), r.loaded("v1", "a"))

	// The timeout is no part of the revision, and also bounds the steps to come.
	r.put("rules", driverRule("v2"))
	lift()
	r.eventually(r.loaded("v2", "a"), r.runs("driver", "a"), r.tainted(), r.hasApp("user"))
}

func TestABarePodKeepsItsNodeFromASlotUntilItHasGone(t *testing.T) {
	r := newRig(t)
	r.addNode("a", nil)
	r.withDriver()
	r.check(r.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: notebook, namespace: ` + r.apps + `}, spec: {nodeName: a, containers: [{name: c, image: c}]}}`))
	says, edited := "pod "+r.apps+"/notebook has no controller", driverRule("v2", "drain: All")
	r.check(shows(r.cli(0, "plan", "--cluster", "-f", r.file(edited)), "node a would take no slot: "+says))

	r.put("rules", edited)
	r.eventually(r.says("a", "driver", state.PodInTheWay, says), r.tainted(), r.hasApp("user", "a"))
	r.check(r.Client.CoreV1().Pods(r.apps).Delete(t.Context(), "notebook", metav1.DeleteOptions{}))
	r.eventually(r.loaded("v2", "a"), r.tainted())
}

func TestAPausedPoolAndAHeldNodeWait(t *testing.T) {
	r := newRig(t)
	r.addNode("paused", inPools("night"))
	r.addNode("held", nil)
	r.addNode("free", nil)
	r.withDriver()
	r.label("held", label.Hold, "true")
	r.settle()

	r.put("rules", pool("night", "0"), driverRule("v2"))
	r.eventually(r.loaded("v2", "free"), r.tainted(), r.says("paused", "driver", state.PoolPaused, "pool night"), r.says("held", "driver", state.HoldLabel))
	r.stays(r.loaded("v1", "paused", "held"), r.hasApp("user", "paused", "held"))

	r.put("rules", pool("night", "1"), driverRule("v2"))
	r.eventually(r.loaded("v2", "paused"), r.loaded("v1", "held"))
	r.label("held", label.Hold, nil)
	r.eventually(r.loaded("v2", r.nodes...), r.runs("driver", r.nodes...), r.tainted(), r.hasDaemonSets("driver", 1))
}

func TestAModeSwitchAndBack(t *testing.T) {
	r := newRig(t)
	r.addNode("a", nil)
	r.addNode("b", nil)
	r.addApp("user", "a", "b")
	r.addApp("bystander", "a", "b")
	r.put("rules",
		document("WorkloadMode", "npu", "values: [container, vm], default: container"),
		document("Rule", "driver", everywhere+", mode: {npu: [container]}, driver: {modules: [{name: accel}]}, rollout: {unload: true}"),
		workloadRule("plugin", "plugin", everywhere+", mode: {npu: [container]}, requires: [driver]"),
		document("Rule", "vfio", everywhere+", mode: {npu: [vm]}, vfio: {device: rebellions-npu}"))
	inMode := func(mode string) func() error { return r.NodeLabel("a", label.ModePrefix+"npu", mode) }
	r.eventually(r.runs("plugin", "a", "b"), inMode("container"))

	r.label("a", label.ModeOverridePrefix+"npu", "vm")
	r.eventually(inMode("vm"), r.runs("vfio", "a"), r.runs("driver", "b"), r.runs("plugin", "b"), r.tainted(), r.hasApp("bystander", "b"))
	switched := r.suffered([]protocol.Command{protocol.CommandUndo, protocol.CommandDisplace}, "a")
	r.check(switched())

	// A binding that was granted is restored after a boot without another drain.
	r.addApp("bystander", "a")
	r.reboot("a")
	r.eventually(r.runs("vfio", "a"), func() error { return same("rules applied", len(r.kubelets.Host("a").Applied), 1) })
	r.stays(switched, r.hasApp("bystander", "a", "b"), r.tainted())

	r.label("a", label.ModeOverridePrefix+"npu", nil)
	r.eventually(inMode("container"), r.runs("vfio"), r.runs("plugin", "a", "b"), r.tainted())
	r.check(r.suffered([]protocol.Command{protocol.CommandUndo, protocol.CommandDisplace, protocol.CommandUndo}, "a")())
	r.check(r.suffered(nil, "b")())
}

func TestAModuleInUseCostsOneRebootWhereTheRuleAllowsIt(t *testing.T) {
	r := newRig(t)
	r.addNode("a", nil)
	r.withDriver()
	r.addApp("bystander", "a")
	r.kubelets.Alter("a", func(h *kubelets.Host) { h.Busy = true })
	r.put("rules", driverRule("v2"))
	r.eventually(r.says("a", "driver", state.ApplyFailed, "in use"))
	r.stays(r.suffered(nil, "a"), r.hasApp("bystander", "a"))

	r.put("rules", driverRule("v2", "rebootIfNeeded: true"))
	r.eventually(r.loaded("v2", "a"), r.runs("driver", "a"), r.tainted(), r.hasApp("bystander"), r.told("Node", "a", "Rebooting"))
	r.check(r.suffered([]protocol.Command{protocol.CommandReboot}, "a")())
}
