package sim

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// What a backup, a kubelet or another tool can do to a node behind the controller's back.

func (w *world) putState(n *node, text string) {
	n.tampered = true
	w.setAnnotation(n, label.StateAnnotation, text)
}

// restoreState puts back an annotation that the node once had.
func (w *world) restoreState(n *node, choice int) {
	if count := len(n.formerStates); count > 0 {
		w.putState(n, n.formerStates[max(0, count-1-choice*choice)])
	}
}

func (w *world) damageState(n *node, choice int) {
	w.putState(n, pick(choice, "", "{", `{"version":1,"rules":{"a b":{"revision":"!"}}}`, `{"version":1,"backoff":{"timeouts":-2}}`))
}

// forgeState tells well-formed lies. A kubelet that lies about its own drain harms only its own node, so none of them does.
func (w *world) forgeState(n *node, choice int) {
	forged := n.state()
	forged.Rules = maps.Clone(forged.Rules)
	editRules := func(edit func(*state.Rule)) {
		for name, rule := range forged.Rules {
			edit(&rule)
			forged.Rules[name] = rule
		}
	}
	switch choice % 5 {
	case 0, 1:
		editRules(func(rule *state.Rule) {
			if rule.Running() {
				rule.Daemon, rule.NeedsUndo = !rule.Daemon, choice == 0
			}
		})
	case 2:
		editRules(func(rule *state.Rule) { rule.Stopped = true })
	case 3:
		forged.Backoff = &state.Backoff{Timeouts: 1, Until: w.now.Add(1000 * time.Hour)}
	case 4:
		if forged.Disruption == nil {
			forged.Disruption = &state.Disruption{Step: state.StepApply, Committed: true, Targets: map[string]string{"driver": "", "gone": "x"}, Since: w.now}
		}
	}
	w.putState(n, forged.String())
}

// removeTaint is seen by the controller at once. Until it is, nothing could keep pods off the node.
func (w *world) removeTaint(n *node, _ int) {
	if !rollout.Tainted(n.object) || len(w.inFlight) > 0 || w.policy.refusesNodeWrites || w.policy.refusesDaemonSets {
		return
	}
	n.tampered = true
	w.edit(n, func(object *corev1.Node) { object.Spec.Taints = nil })
	w.controller.watchNode(n)
	w.controller.watchPods(n)
	for range 3 {
		w.controller.reconcile(n, delivered)
	}
}

// replaceNode is a new machine under the old name, which the source has yet to scan. With an odd choice it has the start-up taint.
func (w *world) replaceNode(n *node, choice int) {
	n.machine, n.pods, n.formerStates, n.cordonedByAdmin, n.protectedByAdmin = w.newMachine(n.machine.Kernel), nil, nil, false, false
	w.edit(n, func(object *corev1.Node) {
		object.Annotations, object.Spec = nil, corev1.NodeSpec{}
		if choice%2 == 1 {
			object.Spec.Taints = []corev1.Taint{startupTaint}
		}
		maps.DeleteFunc(object.Labels, func(key, _ string) bool {
			return strings.Contains(key, "hwrules.io") || key == label.Scanned || slices.Contains([]string{npu, gpu, conbee, nic}, key)
		})
	})
	w.report(n, true)
	w.controller.cache.Forget(n.name)
	w.controller.documents.Stages.Recheck()
	w.controller.watchNode(n)
	w.controller.watchPods(n)
}
