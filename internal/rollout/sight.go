package rollout

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// sighting is what a rule's pod shows. Reports from another boot are left out.
type sighting struct {
	pod   *corev1.Pod
	apply protocol.Report
	drift protocol.Report
	ready bool
}

func (r *round) sight(it *item) sighting {
	current := slices.IndexFunc(it.pods, func(pod *corev1.Pod) bool {
		return pod.Labels[render.RevisionLabel] == it.entry.Revision && pod.DeletionTimestamp == nil
	})
	if !it.entry.Running() || current < 0 {
		return sighting{}
	}
	seen := sighting{pod: it.pods[current]}
	// After a reboot, a pod's status stays as it was until the kubelet gets to it. Only a container of ours can tell.
	stale := false
	for container := range containerStatuses(seen.pod) {
		switch report := r.reports.last(container); {
		case report.Outcome == "":
		case report.BootID != r.boot:
			stale = stale || container.State.Terminated != nil
		case container.Name == render.ApplyContainer && (report.Outcome != protocol.Done || container.State.Terminated != nil):
			seen.apply = report
		case container.Name == render.WatchContainer && report.Outcome == protocol.Drifted:
			seen.drift = report
		}
	}
	verified := seen.apply.Outcome == protocol.Done && seen.drift.Outcome == ""
	if it.entry.HostState == "" {
		verified = !stale
	}
	seen.ready = verified && podCondition(seen.pod, corev1.PodReady).Status == corev1.ConditionTrue
	return seen
}

// reportReader decodes a run of equal messages once: on a settled node, every container of ours has said the same.
type reportReader struct {
	message string
	report  protocol.Report
}

// last returns what a container said when it last exited. That has no Outcome if it was not a report.
func (rr *reportReader) last(container *corev1.ContainerStatus) protocol.Report {
	exit := lastExit(container)
	if exit == nil {
		return protocol.Report{}
	}
	if exit.Message != rr.message {
		*rr = reportReader{message: exit.Message}
		if report, ok := protocol.ParseReport(exit.Message); ok {
			rr.report = report
		}
	}
	return rr.report
}

func containerStatuses(pod *corev1.Pod) iter.Seq[*corev1.ContainerStatus] {
	return func(yield func(*corev1.ContainerStatus) bool) {
		for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
			for i := range statuses {
				if !yield(&statuses[i]) {
					return
				}
			}
		}
	}
}

func lastExit(container *corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	return cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}

// Unschedulable reports whether the scheduler has found no room for a pod.
func Unschedulable(pod *corev1.Pod) bool {
	return podCondition(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable
}

// trouble says what keeps a pod from running, or "". The kubelet's own words change with every
// attempt, and would each be a write, so they are reduced to ones that do not.
func trouble(pod *corev1.Pod) string {
	if Unschedulable(pod) {
		return fmt.Sprintf("pod %s does not fit on the node; describe it to see what it lacks", pod.Name)
	}
	for container := range containerStatuses(pod) {
		wait := cmp.Or(container.State.Waiting, &corev1.ContainerStateWaiting{})
		switch wait.Reason {
		case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
			return fmt.Sprintf("image %s cannot be pulled; check its name and imagePullSecrets", container.Image)
		case "CreateContainerConfigError":
			return fmt.Sprintf("container %s of pod %s cannot be created: %.300s", container.Name, pod.Name, wait.Message)
		}
		// The runtime's refusal leaves no log to look at.
		if exit := lastExit(container); exit != nil && exit.Reason == "StartError" && container.State.Running == nil {
			return fmt.Sprintf("container %s of pod %s cannot be started: %.300s", container.Name, pod.Name, exit.Message)
		}
		// One exit may be a reboot's doing.
		if exit := lastExit(container); exit != nil && !container.Ready && container.RestartCount > 1 && exit.Reason != "Unknown" && exit.ExitCode != 0 {
			return fmt.Sprintf("container %s of pod %s keeps exiting with status %d; see its log", container.Name, pod.Name, exit.ExitCode)
		}
	}
	return ""
}

// taskReport gives a one-shot pod's result; it has no Outcome while the pod runs.
func taskReport(pod *corev1.Pod) protocol.Report {
	if pod.Status.Phase == corev1.PodSucceeded {
		return protocol.Report{Outcome: protocol.Done}
	}
	if pod.Status.Phase != corev1.PodFailed {
		return protocol.Report{}
	}
	for container := range containerStatuses(pod) {
		exit := container.State.Terminated
		if exit == nil || exit.ExitCode == 0 {
			continue
		}
		if report, ok := protocol.ParseReport(exit.Message); ok {
			return report
		}
		return protocol.Report{Outcome: protocol.Failed, Message: strings.TrimSuffix(fmt.Sprintf("container %s of pod %s exited with status %d: %s",
			container.Name, pod.Name, exit.ExitCode, lastLine(exit.Message)), ": ")}
	}
	return protocol.Report{Outcome: protocol.Failed, Message: fmt.Sprintf("pod %s failed: %.300s", pod.Name, cmp.Or(pod.Status.Message, pod.Status.Reason))}
}

func lastLine(log string) string {
	log = strings.TrimSpace(log)
	return fmt.Sprintf("%.300s", log[strings.LastIndexByte(log, '\n')+1:])
}
