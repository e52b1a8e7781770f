package cluster_test

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// runUninstall gives the controller the chart's Deployment, and stops its process when that is scaled to zero.
func (r *rig) runUninstall(args ...string) string {
	r.t.Helper()
	manifest, err := r.Helm("template", "hwrules", lab.Root("deploy/chart"), "-n", r.namespace, "--set", "image=hwrules:lab", "--show-only", "templates/controller.yaml")
	r.check(errors.Join(err, r.Apply(manifest, "--server-side", "--validate=false")))
	uninstall := r.startCLI("uninstall", args...)
	r.eventually(func() error {
		scale, err := r.Client.AppsV1().Deployments(r.namespace).GetScale(r.t.Context(), "hwrules-controller", metav1.GetOptions{})
		r.check(err)
		return same("replicas", scale.Spec.Replicas, 0)
	})
	r.controller.Stop()
	return r.exits(uninstall, 0)
}

const doNotDisrupt = "karpenter.sh/do-not-disrupt"

// clean checks that only the user's rules are left.
func (r *rig) clean() error {
	marked := r.nodesWhere(func(node *corev1.Node) bool {
		for key := range node.Labels {
			if label.WrittenByController(key) {
				return true
			}
		}
		return node.Annotations[label.StateAnnotation]+node.Annotations[label.ProtectedAnnotation]+node.Annotations[doNotDisrupt] != ""
	})
	left, err := r.Kubectl("get", "daemonsets,pods,configmaps", "-n", r.namespace, "-o", "name")
	return errors.Join(err, same("marked nodes", marked, nil), r.tainted()(), same("what is left", strings.Fields(left), []string{"configmap/rules"}))
}

func TestUninstallLeavesHostsAsTheyAre(t *testing.T) {
	r := newRig(t)
	r.addNode("a", nil)
	r.withDriver(pluginRule)
	r.protect("a")
	r.put("rules", pluginRule, driverRule("v2"))
	r.eventually(r.says("a", "driver", state.Draining, "PodDisruptionBudget"), r.tainted("a"))
	r.check(same(doNotDisrupt, r.node("a").Annotations[doNotDisrupt], "true"))

	r.check(shows(r.runUninstall(), "the labels of 1 node"))
	r.eventually(r.clean, r.loaded("v1", "a"), r.suffered(nil, "a"), r.hasApp("user", "a"))
}

func TestUninstallUndoesWithinTheBudget(t *testing.T) {
	r := newRig(t)
	nodes := r.addNodes("node", 3, nil)
	r.withDriver(pluginRule)
	r.eventually(r.runs("plugin", nodes...))
	lift := r.protect(nodes[0])
	r.label(nodes[1], label.Hold, "true")
	r.label(nodes[2], label.Hold, "true")
	r.settle()

	r.check(shows(r.cli(1, "uninstall", "--undo", "--timeout", "2s"), "Run this again to go on"))
	r.eventually(r.says(nodes[0], "driver", state.Draining, "PodDisruptionBudget"))
	r.label(nodes[1], label.Hold, nil)
	r.eventually(r.says(nodes[1], "driver", state.NoSlot), r.tainted(nodes[0]), r.loaded("v1", nodes...))

	lift()
	r.check(shows(r.runUninstall("--undo"), "NOT UNDONE ON", nodes[2]+" driver"))
	r.eventually(r.clean, r.suffered([]protocol.Command{protocol.CommandUndo}, nodes[:2]...), r.loaded("v1", nodes[2]), r.hasApp("user", nodes[2]))

	// A request that stayed behind would withdraw every rule of the next install.
	r.cli(0, "uninstall", "--undo", "--timeout", "5s")
	r.eventually(r.clean)
}
