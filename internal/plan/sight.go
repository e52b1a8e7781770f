package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/host"
	"github.com/hwrules/hwrules/internal/render"
	"github.com/hwrules/hwrules/internal/state"
)

// sighting is what a rule's pod shows. Reports from another boot are left out.
type sighting struct {
	pod   *corev1.Pod
	apply host.Report
	drift host.Report
	ready bool
}

func sight(pods []*corev1.Pod, entry state.Rule, boot string) sighting {
	current := slices.IndexFunc(pods, func(pod *corev1.Pod) bool {
		return pod.Labels[render.RevisionLabel] == entry.Revision && pod.DeletionTimestamp == nil
	})
	if !entry.Running() || current < 0 {
		return sighting{}
	}
	seen := sighting{pod: pods[current]}
	for _, container := range containerStatuses(seen.pod) {
		switch report := lastReport(container, boot); {
		case container.Name == render.ApplyContainer && (report.Outcome != host.Done || container.State.Terminated != nil):
			seen.apply = report
		case container.Name == render.WatchContainer && report.Outcome == host.Drifted:
			seen.drift = report
		}
	}
	verified := seen.apply.Outcome == host.Done && seen.drift.Outcome == ""
	if entry.HostState == "" {
		verified = !waitedInAnotherBoot(seen.pod, boot)
	}
	ready := podCondition(seen.pod, corev1.PodReady)
	seen.ready = verified && ready.Status == corev1.ConditionTrue
	return seen
}

// waitedInAnotherBoot reports whether the pod's status is from before a reboot, where a container of ours can tell.
func waitedInAnotherBoot(pod *corev1.Pod, boot string) bool {
	return slices.ContainsFunc(pod.Status.InitContainerStatuses, func(container corev1.ContainerStatus) bool {
		report, ok := host.ParseReport(cmp.Or(container.State.Terminated, &corev1.ContainerStateTerminated{}).Message)
		return ok && report.BootID != boot
	})
}

func containerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func lastExit(container corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	return cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
}

func lastReport(container corev1.ContainerStatus, boot string) host.Report {
	if exit := lastExit(container); exit != nil {
		if report, ok := host.ParseReport(exit.Message); ok && report.BootID == boot {
			return report
		}
	}
	return host.Report{}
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
	for _, container := range containerStatuses(pod) {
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
func taskReport(pod *corev1.Pod) host.Report {
	if pod.Status.Phase == corev1.PodSucceeded {
		return host.Report{Outcome: host.Done}
	}
	if pod.Status.Phase != corev1.PodFailed {
		return host.Report{}
	}
	for _, container := range containerStatuses(pod) {
		exit := container.State.Terminated
		if exit == nil || exit.ExitCode == 0 {
			continue
		}
		if report, ok := host.ParseReport(exit.Message); ok {
			return report
		}
		return host.Report{Outcome: host.Failed, Message: strings.TrimSuffix(fmt.Sprintf("container %s of pod %s exited with status %d: %s",
			container.Name, pod.Name, exit.ExitCode, lastLine(exit.Message)), ": ")}
	}
	return host.Report{Outcome: host.Failed, Message: fmt.Sprintf("pod %s failed: %.300s", pod.Name, cmp.Or(pod.Status.Message, pod.Status.Reason))}
}

func lastLine(log string) string {
	log = strings.TrimSpace(log)
	return fmt.Sprintf("%.300s", log[strings.LastIndexByte(log, '\n')+1:])
}
