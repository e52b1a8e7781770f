package rollout

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hwrules/hwrules/internal/rollout/drain"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// Wait lets the pods that rollout.waitFor selects finish. The node is tainted, so no new one comes. A pod that outlasts the
// rule's waitTimeout is left to the drain.

func exitWait(e *executor, targets ruleList) transition {
	for _, r := range rulesThatWait(e.rules, targets) {
		deadline := e.disruption.Since.Add(r.rule.WaitTimeout())
		pod := drain.Unfinished(e.node.OtherPods, r.rule.WaitFor)
		if pod == nil || !e.node.Now.Before(deadline) {
			continue
		}
		e.pollPods()
		e.requeueAt(deadline)
		return transition{blocker: new(because(state.PodsFinishing, "pod %s/%s may finish until %s", pod.Namespace, pod.Name, deadline.Format(state.TimeLayout)))}
	}
	return transition{next: state.StepDrain}
}

// mayFinish reports whether the node's disruption still waits for a pod to end by itself.
func mayFinish(node *snapshot, waiting ruleList, pod *corev1.Pod) bool {
	disruption := node.stored.Disruption
	return disruption.Step == state.StepWait && waiting.any(func(r *ruleState) bool {
		return r.rule.WaitFor.Matches(labels.Set(pod.Labels)) && node.Now.Before(disruption.Since.Add(r.rule.WaitTimeout()))
	})
}

// rulesThatWait returns those with waitFor among the targets and their dependents, whose users are evicted too.
func rulesThatWait(rules, targets ruleList) ruleList {
	return slices.Concat(targets, rules.dependentsOf(targets)).filter(func(r *ruleState) bool { return r.rule != nil && r.rule.WaitFor != nil })
}

// beginWithWait puts Wait before the drain of a disruption that is starting, if any of its rules calls for that.
// Rules that the node has already been drained for do not, so that a revert is not delayed.
func beginWithWait(node *snapshot, rules ruleList, disruption *state.Disruption) {
	former := node.stored.Disruption
	wasWaiting := former != nil && former.Step == state.StepWait
	undrained := rules.filter(func(r *ruleState) bool {
		_, targeted := disruption.Targets[r.name]
		return targeted && (!node.committed.covers(r.name) || wasWaiting)
	})
	if len(rulesThatWait(rules, undrained)) == 0 {
		return
	}
	disruption.Step = state.StepWait
	if wasWaiting {
		disruption.Since = former.Since
	}
}
