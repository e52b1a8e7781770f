package rollout

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// A task is a job for a one-shot pod, such as changing a drained host or rebooting it.

// newTask fills in where a task runs, and which attempt it is. A failed pod stays, as the record of the failure,
// until a retry, a reboot, another input such as a host state, or a new start of the disruption that it is within makes it another attempt.
func (s *snapshot) newTask(r *ruleState, task render.Task, input string, within *state.Disruption) render.Task {
	task.Node, task.Rule, task.BootID = s.Node.Name, r.name, s.bootID
	attempt := fmt.Sprint(input, "|", s.bootID, "|", s.retry)
	if within != nil {
		attempt += fmt.Sprint("|", within.Began.Unix(), "|", within.Attempt)
	}
	sum := sha256.Sum256([]byte(attempt))
	task.Attempt = hex.EncodeToString(sum[:8])
	return task
}

// newHostTask is newTask for a task that is a step of the disruption, if the rule is in one.
func (e *executor) newHostTask(r *ruleState, task render.Task, hostState string) render.Task {
	if !r.inDisruption {
		return e.node.newTask(r, task, hostState, nil)
	}
	return e.node.newTask(r, task, hostState, e.disruption)
}

// runTask sees to it that the task has a pod, and returns its result, which has no Outcome until the pod has ended.
func (e *executor) runTask(task render.Task) protocol.Report {
	if pod := e.node.podOf(task); pod != nil {
		e.wantedTasks = append(e.wantedTasks, pod)
		return podstatus.TaskReport(pod)
	}
	// deleteUnwantedTasks removes what is in the way.
	inTheWay := slices.ContainsFunc(e.node.ManagedPods, func(pod *corev1.Pod) bool { return keepsFromStarting(pod, task) })
	if !inTheWay && e.node.podRejection(KindOf(task)) == nil {
		e.Create = append(e.Create, task)
	}
	return protocol.Report{}
}

// keepsFromStarting is true for an earlier attempt that still has the task's name, and for another running task of its rule.
// A pull may overlap with those, since it does not touch the host and may never end.
func keepsFromStarting(pod *corev1.Pod, task render.Task) bool {
	if !isTask(pod) || pod.Labels[render.RuleLabel] != task.Rule {
		return false
	}
	eitherPulls := task.Operation == render.Pull || render.Operation(pod.Labels[render.TaskLabel]) == render.Pull
	return pod.Name == task.PodName() || (!eitherPulls && !podstatus.TaskEnded(pod))
}

// whileTaskRuns returns usual, unless something keeps the task's pod from running, or it has run for longer than limit.
func (s *snapshot) whileTaskRuns(task render.Task, usual cause, limit time.Duration) *denial {
	pod := s.podOf(task)
	if pod == nil {
		return &denial{cause: *cmp.Or(s.podRejection(KindOf(task)), &usual)}
	}
	if podstatus.TaskEnded(pod) && task.Operation != render.Pull {
		return &denial{cause: usual}
	}
	// A test waits for the scheduler, which hears of a rule's units only with the kubelet's next report.
	if deadline := pod.CreationTimestamp.Add(min(schedulingTimeout, limit)); podstatus.Unschedulable(pod) && s.Now.Before(deadline) {
		return &denial{cause: usual, until: deadline}
	}
	if problem := podstatus.Problem(pod); problem != "" {
		return deny(state.PodFailing, "%s", problem)
	}
	deadline := pod.CreationTimestamp.Add(limit)
	if !s.Now.Before(deadline) {
		return deny(state.PodFailing, "pod %s has not finished within %s; describe it to see why", pod.Name, limit)
	}
	return &denial{cause: usual, until: deadline}
}

// whileHostTaskRuns leaves the time limit of a disruption's task to its step.
func (e *executor) whileHostTaskRuns(r *ruleState, task render.Task, usual cause) cause {
	if r.inDisruption {
		return e.node.whileTaskRuns(task, usual, math.MaxInt64).cause
	}
	return *e.noteWait(e.node.whileTaskRuns(task, usual, r.timeout()))
}

// podOf returns the pod of this very attempt, or nil.
func (s *snapshot) podOf(task render.Task) *corev1.Pod {
	name := task.PodName()
	for _, pod := range s.ManagedPods {
		if pod.Name == name && pod.Annotations[render.AttemptAnnotation] == task.Attempt && pod.DeletionTimestamp == nil {
			return pod
		}
	}
	return nil
}

// runAgainAfter lets a task's ended pod be deleted after a delay, so that a later plan makes a new one.
func (e *executor) runAgainAfter(task render.Task, delay time.Duration) {
	pod := e.node.podOf(task)
	due := podstatus.FinishedAt(pod).Add(delay)
	if e.node.Now.Before(due) {
		e.requeueAt(due)
		return
	}
	e.wantedTasks = slices.DeleteFunc(e.wantedTasks, func(wanted *corev1.Pod) bool { return wanted == pod })
}

// deleteUnwantedTasks deletes the one-shot pods that this plan has not asked for.
func (e *executor) deleteUnwantedTasks() {
	for _, pod := range e.node.ManagedPods {
		if isTask(pod) && pod.DeletionTimestamp == nil && !slices.Contains(e.wantedTasks, pod) {
			e.Delete = append(e.Delete, pod)
		}
	}
}

func isTask(pod *corev1.Pod) bool { return pod.Labels[render.TaskLabel] != "" }
