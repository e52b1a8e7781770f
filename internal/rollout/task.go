package rollout

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// runTask sees that a one-shot pod exists for the task, and returns its result, which is empty until there is one.
// A failed pod stays, as the record of the failure, until a retry or a new host state makes it another attempt.
func (r *round) runTask(it *item, task render.Task, hostState string) protocol.Report {
	task = r.complete(it, task, hostState)
	pod := r.taskPod(task)
	if pod == nil {
		// The name may be taken by an earlier attempt, which sweepTasks removes. No two tasks of a rule overlap.
		if !slices.ContainsFunc(r.ManagedPods, func(other *corev1.Pod) bool {
			return isTask(other) && other.Labels[render.RuleLabel] == it.name && (!ended(other) || other.Name == task.PodName())
		}) {
			r.decision.Create = append(r.decision.Create, task)
		}
		return protocol.Report{}
	}
	r.keptTasks = append(r.keptTasks, pod)
	if message := trouble(pod); message != "" && !ended(pod) {
		it.entry.Status = status(state.Failed, state.PodFailing, "%s", message)
	}
	return taskReport(pod)
}

// complete fills in where and when a task runs.
func (r *round) complete(it *item, task render.Task, hostState string) render.Task {
	task.Node, task.Rule, task.BootID = r.Node.Name, it.name, r.boot
	attempt := fmt.Sprint(hostState, "|", r.boot, "|", r.after.Retry)
	if change := r.after.Change; it.targeted && task.Action != render.Install {
		attempt += fmt.Sprint("|", change.Began.Unix(), "|", change.Attempt)
	}
	sum := sha256.Sum256([]byte(attempt))
	task.Attempt = hex.EncodeToString(sum[:8])
	return task
}

func (r *round) taskPod(task render.Task) *corev1.Pod {
	name := task.PodName()
	for _, pod := range r.ManagedPods {
		if pod.Name == name && pod.Annotations[render.AttemptAnnotation] == task.Attempt && pod.DeletionTimestamp == nil {
			return pod
		}
	}
	return nil
}

// sweepTasks deletes the one-shot pods that this round had no use for.
func (r *round) sweepTasks() {
	for _, pod := range r.ManagedPods {
		if isTask(pod) && pod.DeletionTimestamp == nil && !slices.Contains(r.keptTasks, pod) {
			r.decision.Delete = append(r.decision.Delete, pod)
		}
	}
}

// runAgainAfter lets go of an ended one-shot pod once it has rested, so that its task is run anew.
func (r *round) runAgainAfter(pod *corev1.Pod, pause time.Duration) {
	finished := pod.CreationTimestamp.Time
	for container := range containerStatuses(pod) {
		if exit := container.State.Terminated; exit != nil && exit.FinishedAt.After(finished) {
			finished = exit.FinishedAt.Time
		}
	}
	if r.recheckAt(finished.Add(pause)); !r.Now.Before(finished.Add(pause)) {
		r.keptTasks = slices.DeleteFunc(r.keptTasks, func(kept *corev1.Pod) bool { return kept == pod })
	}
}

// tasksRunning reports whether a pod may still be acting under the slot. One that is told to stop finishes
// what it has begun, so it counts until its grace is over; a hung one must not keep the slot for ever.
func (r *round) tasksRunning() bool {
	return slices.ContainsFunc(r.ManagedPods, func(pod *corev1.Pod) bool {
		if action := render.Action(pod.Labels[render.TaskLabel]); action == "" || action == render.Install || ended(pod) {
			return false
		}
		if killed := pod.DeletionTimestamp; killed != nil {
			r.recheckAt(killed.Time)
			return r.up && r.Now.Before(killed.Time)
		}
		return true
	})
}

func isTask(pod *corev1.Pod) bool { return pod.Labels[render.TaskLabel] != "" }
