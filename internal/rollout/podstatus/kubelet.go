package podstatus

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Ended reports whether a pod has succeeded or failed.
func Ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Unschedulable reports whether the scheduler has found no room for a pod.
func Unschedulable(pod *corev1.Pod) bool {
	return condition(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable
}

// Problem says what keeps a pod from running, or "". The kubelet's own words change with every attempt,
// and each change would be a write to the node, so they are reduced to words that stay the same.
func Problem(pod *corev1.Pod) string {
	if Unschedulable(pod) {
		return fmt.Sprintf("pod %s does not fit on the node; describe it to see what it lacks", pod.Name)
	}
	for _, container := range containerStatuses(pod) {
		waiting := cmp.Or(container.State.Waiting, &corev1.ContainerStateWaiting{})
		switch waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
			return fmt.Sprintf("image %s cannot be pulled; check its name and imagePullSecrets", container.Image)
		case "", "PodInitializing", "ContainerCreating", "CrashLoopBackOff", "ContainerStatusUnknown", "RunContainerError":
			// These are no faults, or the container's last exit says more.
		default:
			// The reason is CreateContainerError, SignatureValidationFailed or the like. A container's id differs with each attempt.
			message := containerID.ReplaceAllString(cmp.Or(waiting.Message, waiting.Reason), "…")
			return fmt.Sprintf("container %s of pod %s cannot be created: %.300s", container.Name, pod.Name, message)
		}
		switch exit := lastExit(container); {
		case exit == nil:
		// A container that the runtime refused has no log to look at.
		case exit.Reason == "StartError" && container.State.Running == nil:
			return fmt.Sprintf("container %s of pod %s cannot be started: %.300s", container.Name, pod.Name, exit.Message)
		case container.Name == render.DRAContainer && !container.Ready && failure(container) != "":
			return failure(container)
		// A single exit may have been caused by a reboot.
		case !container.Ready && container.RestartCount > 1 && exit.Reason != "Unknown" && exit.ExitCode != 0:
			said := "; see its log"
			if report := failure(container); report != "" {
				said = fmt.Sprintf(": %.300s", report)
			} else if line := LastLine(exit.Message); line != "" {
				said = fmt.Sprintf("%s%.300s", logQuotePrefix, line)
			}
			return fmt.Sprintf("container %s of pod %s keeps exiting with status %d%s", container.Name, pod.Name, exit.ExitCode, said)
		}
	}
	return ""
}

// SidecarIsFailing reports whether a pod has a Problem before its regular containers.
func SidecarIsFailing(pod *corev1.Pod) bool {
	return Problem(&corev1.Pod{Status: corev1.PodStatus{InitContainerStatuses: pod.Status.InitContainerStatuses}}) != ""
}

const logQuotePrefix = "; it has said: "

// DifferOnlyInLog reports whether two messages with a Problem are the same, but for the line that they quote.
func DifferOnlyInLog(a, b string) bool {
	a, _, aQuotes := strings.Cut(a, logQuotePrefix)
	b, _, bQuotes := strings.Cut(b, logQuotePrefix)
	return aQuotes && bQuotes && a == b
}

// failure returns what a container said when it last exited, if that was the report of a failure.
func failure(container corev1.ContainerStatus) string {
	if report, ok := lastReport(container); ok && report.Outcome == protocol.Failed {
		return report.Message
	}
	return ""
}

var containerID = regexp.MustCompile(`[0-9a-f]{64}|containerd-mount\d+`)

// HasItsImages reports whether the runtime has made each of hwrules' containers in a pod, whatever became of them.
func HasItsImages(pod *corev1.Pod) bool {
	lacksImage := func(c corev1.ContainerStatus) bool {
		// The kubelet gives this reason to a container that it never made, when it ends the pod.
		ran := c.State.Terminated != nil && c.State.Terminated.Reason != "ContainerStatusUnknown"
		return render.IsOwnContainer(c.Name) && !ran && c.State.Running == nil
	}
	return len(pod.Status.ContainerStatuses) > 0 && !slices.ContainsFunc(pod.Status.ContainerStatuses, lacksImage)
}

// FoundNoRoom reports whether the kubelet has refused a pod for lack of a resource, as with OutOfpods or OutOfcpu.
func FoundNoRoom(pod *corev1.Pod) bool { return strings.HasPrefix(pod.Status.Reason, "OutOf") }

// IsReady reports whether the kubelet says that a pod is ready.
func IsReady(pod *corev1.Pod) bool {
	return condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// ReadySince returns when a pod's readiness last changed, by its kubelet's clock.
func ReadySince(pod *corev1.Pod) time.Time {
	return condition(pod, corev1.PodReady).LastTransitionTime.Time
}

// NeverStarted reports whether the kubelet has taken a pod on, but has yet to start its first container.
func NeverStarted(pod *corev1.Pod) bool {
	statuses := containerStatuses(pod)
	started := func(c corev1.ContainerStatus) bool { return c.State.Waiting == nil || lastExit(c) != nil }
	return len(statuses) > 0 && !slices.ContainsFunc(statuses, started)
}

func containerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func lastExit(container corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	return cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
}

func condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}
