package kubelets

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

// runPod runs the containers in order, as far as they get. A user's container never fails.
func (h *Host) runPod(pod *corev1.Pod, scene Scene) corev1.PodStatus {
	oneShot := pod.Spec.RestartPolicy == corev1.RestartPolicyNever
	var statuses []corev1.ContainerStatus
	blocked, pulling := false, false
	for i, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		status := corev1.ContainerStatus{Name: container.Name, Image: container.Image}
		switch {
		case blocked:
			status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "PodInitializing"}
		case container.Image == h.MissingImage:
			status.State.Waiting, blocked, pulling = &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}, true, true
		case (i >= len(pod.Spec.InitContainers) || container.RestartPolicy != nil) && !oneShot:
			status.State.Running, status.Ready = &corev1.ContainerStateRunning{}, true
		default:
			report := h.runContainer(container, scene)
			blocked = report.Outcome != protocol.Done
			recordExit(&status, report, oneShot)
		}
		statuses = append(statuses, status)
	}

	phase, ready := corev1.PodRunning, corev1.ConditionFalse
	switch {
	case pulling:
		phase = corev1.PodPending
	case oneShot && blocked:
		phase = corev1.PodFailed
	case oneShot:
		phase = corev1.PodSucceeded
	case blocked:
		phase = corev1.PodPending
	default:
		ready = corev1.ConditionTrue
	}
	return corev1.PodStatus{
		Phase:                 phase,
		Conditions:            []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}},
		InitContainerStatuses: statuses[:len(pod.Spec.InitContainers)],
		ContainerStatuses:     statuses[len(pod.Spec.InitContainers):],
	}
}

func recordExit(status *corev1.ContainerStatus, report protocol.Report, oneShot bool) {
	exit := &corev1.ContainerStateTerminated{Reason: "Completed", Message: string(report.Encode())}
	if report.Outcome != protocol.Done {
		exit.Reason, exit.ExitCode = "Error", 1
	}
	switch {
	case report.Outcome == "":
		status.State.Running = &corev1.ContainerStateRunning{}
	case report.Outcome == protocol.Done || oneShot:
		status.State.Terminated = exit
	default:
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}
		status.LastTerminationState.Terminated, status.RestartCount = exit, 1
	}
}
