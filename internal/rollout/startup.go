package rollout

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// A node may register with a start-up taint, which keeps users' pods off until its drivers are ready. hwrules only ever removes it.

// startupTaintOf returns the key if the node has a taint with it, and otherwise "".
func startupTaintOf(node *corev1.Node, key string) string {
	if slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key }) {
		return key
	}
	return ""
}

// hasStartedUp reports whether a node with that taint has what its pool serves with. Before the scan it has no rule to wait for.
func (e *executor) hasStartedUp() bool {
	awaited := e.rules.filter(func(r *ruleState) bool {
		revisions, unknown := e.node.stage.Revisions[r.name]
		mayBeNew := unknown && len(revisions) == 0 && r.intent == intentHold
		return !r.beingRemoved() && !r.lingers() && !mayBeNew
	})
	allReady := !awaited.any(func(r *ruleState) bool { return !r.progress.Running() || !r.ready() })
	if e.node.startupTaint == "" || !e.node.scanned || e.disruption != nil || !allReady {
		return false
	}
	if !e.proveStart(awaited) {
		return false
	}
	// A rule that the pool already does without is not waited for.
	serving := budget.Key{Kind: budget.PoolServing, Name: e.node.pools[0]}
	if e.planner.mayGainRules(e.node) && !e.gates.ledger.UsedByOthers(e.node.Node.Name, serving) {
		e.BlockedOn = append(e.BlockedOn, serving)
		return false
	}
	return true
}

// mayGainRules reports whether a rule for the node may be yet to arrive, to be mended or to be promoted.
func (p *Planner) mayGainRules(node *snapshot) bool {
	if p.FilesAreMissing || len(p.set.Rules) == 0 {
		return true
	}
	return slices.ContainsFunc(node.latest.Verdicts, func(latest evaluate.Verdict) bool {
		chosen := node.evaluation.Verdict(latest.Rule.Name)
		return latest.Applies() && (chosen == nil || !chosen.Applies() || node.stageHold(latest.Rule.Name) != nil)
	})
}

// keepPromises adds to labels the ready and mode labels that a node has registered with, for as long as its start-up taint keeps pods off.
// Karpenter starts a node only if it promises a pod's labels, and starts another if they go while the pod waits.
// They go with the write that lifts the taint. They also go in a disruption, which waits for the pods that select on them to leave.
func keepPromises(labels map[string]string, node *corev1.Node, next state.Node) {
	keepsPodsOff := func(taint corev1.Taint) bool {
		return taint.Key == next.StartupTaint && taint.Effect != corev1.TaintEffectPreferNoSchedule
	}
	if next.StartupTaint == "" || next.Disruption != nil || !slices.ContainsFunc(node.Spec.Taints, keepsPodsOff) {
		return
	}
	earned := Read(node).State.Labels()
	for key, value := range node.Labels {
		selectable := strings.HasPrefix(key, label.ReadyPrefix) || strings.HasPrefix(key, label.ModePrefix)
		if selectable && earned[key] == "" && labels[key] == "" {
			labels[key] = value
		}
	}
}

// Applied returns the node as the decision leaves it.
func (d Decision) Applied(node *corev1.Node) *corev1.Node {
	next := WithState(node, d.State)
	if d.EndsReset {
		delete(next.Annotations, label.ResetAnnotation)
	}
	if d.LiftTaint != "" {
		next.Spec.Taints = slices.DeleteFunc(slices.Clone(next.Spec.Taints), func(taint corev1.Taint) bool { return taint.Key == d.LiftTaint })
	}
	return next
}
