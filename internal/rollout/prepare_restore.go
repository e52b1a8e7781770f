package rollout

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// restoring takes back what disturbs nobody, such as live settings, once a rule no longer asks for it. It needs no slot and no document.
var restoring = preparation{
	result: podstatus.TaskReport,
	running: func(*snapshot, render.Task) cause {
		return because(state.Undoing, "putting back what it has set on the host")
	},
	failed:    func(_ render.Task, problem string) cause { return cause{state.ApplyFailed, problem} },
	stuck:     podIsFailing,
	timeLimit: (*ruleState).timeout,
	retry:     retryAfterDelay,
}

// leavesSomethingToRestore reports whether that is due because the rule is leaving. A skip leaves the host alone.
func (r *ruleState) leavesSomethingToRestore() bool {
	return r.progress.NeedsRestore && (r.intent == intentRemove || r.intent == intentOrphan)
}

// restoreAfterEdit is for a running revision that has dropped such things. It waits for the former pod, which would set them again.
func (e *executor) restoreAfterEdit(r *ruleState) *cause {
	isFormer := func(pod *corev1.Pod) bool { return pod.Labels[render.RevisionLabel] != r.progress.Revision }
	if !r.progress.NeedsRestore || r.current == nil || r.current.Effects().NeedsRestore || slices.ContainsFunc(r.pods, isFormer) {
		return nil
	}
	return e.restore(r)
}

// restore returns nil once the host has nothing left to take back.
func (e *executor) restore(r *ruleState) *cause {
	wait := e.prepare(&restoring, r, e.node.newTask(r, render.Task{Operation: render.Restore}, r.progress.Revision, nil))
	r.progress.NeedsRestore = wait != nil
	return wait
}
