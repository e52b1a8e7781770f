package rollout

import (
	"cmp"

	"github.com/hwrules/hwrules/internal/rollout/drain"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// Leave stops the pods of the disruption's rules, after those of their dependents. It then waits for other people's
// DaemonSets, whose pods go because the labels that they select on have.

func leave(e *executor, r *ruleState) cause {
	if wait := e.stopPod(r); wait != nil {
		return *wait
	}
	if r.intent == intentSkip {
		return skipped(r)
	}
	if r.leavesSomethingToRestore() && !r.needsUndo() {
		return *cmp.Or(e.restore(r), &anotherRuleFirst)
	}
	return anotherRuleFirst
}

func exitLeave(e *executor, targets ruleList) transition {
	if targets.any((*ruleState).hasPodOrLabel) {
		return transition{}
	}
	// The scheduler may have bound a pod just as the taint went on, so look once more.
	scope := drainScope(e.node, e.rules, targets)
	if blocker := e.requestEvictions(scope); blocker != nil {
		return transition{blocker: blocker}
	}
	removedLabels := append(scope.ReadyLabels, removedModeLabels(e.node, targets)...)
	if pod := drain.DaemonSetPodNeeding(e.node.OtherPods, removedLabels); pod != nil {
		e.pollPods()
		return transition{blocker: new(because(state.Dependent, "waiting for pod %s/%s to leave", pod.Namespace, pod.Name))}
	}
	return transition{next: state.StepUndo}
}

// removedModeLabels returns the labels of the targets' modes that are off the node, as they are between two modes.
func removedModeLabels(node *snapshot, targets ruleList) []string {
	var keys []string
	for _, mode := range node.evaluation.Modes {
		key := label.ModePrefix + mode.Name
		if node.Node.Labels[key] == "" && targets.any(func(r *ruleState) bool { return r.namesMode(mode.Name) }) {
			keys = append(keys, key)
		}
	}
	return keys
}
