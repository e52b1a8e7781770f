// Package podstatus reads what hwrules' own pods say through their status. They have no other way to report.
package podstatus

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Reports is what a rule's pod has said in the node's present boot. A report that was not made has no Outcome.
type Reports struct {
	// Apply is from the init container that changes the host, and Drift from the container that watches it afterwards.
	Apply, Drift protocol.Report
	// AwaitsDaemon says which module the watcher has missed, for as long as it waits for that.
	AwaitsDaemon string
	// WaitedUntil is when the pod found its dependencies verified, and RunningSince when each sidecar that runs began. Both are by the node's clock.
	WaitedUntil  time.Time
	RunningSince map[string]time.Time
	// Ready means that the pod is ready, and that any host state is verified.
	Ready bool
}

// Read returns the reports of a rule's pod. hasHostState says whether the pod has a host state to verify.
func Read(pod *corev1.Pod, bootID string, hasHostState bool) Reports {
	var reports Reports
	// After a reboot, a pod's status stays as it was until the kubelet gets to it. Only a report's boot id shows that.
	fromEarlierBoot := false
	for _, container := range containerStatuses(pod) {
		report, ok := lastReport(container)
		terminated := container.State.Terminated != nil
		switch {
		case !ok:
		case report.BootID != bootID:
			fromEarlierBoot = fromEarlierBoot || terminated
		// An earlier success says nothing of the run that is under way.
		case container.Name == render.ApplyContainer && (terminated || report.Outcome != protocol.Done):
			reports.Apply = report
		case container.Name == render.WatchContainer && report.Outcome == protocol.Drifted:
			reports.Drift = report
		case container.Name == render.WatchContainer && report.Outcome == protocol.AwaitsDaemon && !container.Ready:
			reports.AwaitsDaemon = report.Message
		case container.Name == render.WaitContainer && terminated && report.Outcome == protocol.Done:
			reports.WaitedUntil = container.State.Terminated.FinishedAt.Time
		}
	}
	reports.RunningSince = runningSince(pod.Status.InitContainerStatuses)
	verified := !fromEarlierBoot
	if hasHostState {
		verified = reports.Apply.Outcome == protocol.Done && reports.Drift.Outcome == ""
	}
	reports.Ready = verified && IsReady(pod)
	return reports
}

func runningSince(containers []corev1.ContainerStatus) (since map[string]time.Time) {
	for _, container := range containers {
		if running := container.State.Running; running != nil {
			if since == nil {
				since = map[string]time.Time{}
			}
			since[container.Name] = running.StartedAt.Time
		}
	}
	return since
}

// lastReport returns what a container said when it last exited, if that was a report.
func lastReport(container corev1.ContainerStatus) (protocol.Report, bool) {
	exit := lastExit(container)
	if exit == nil {
		return protocol.Report{}, false
	}
	report, ok := protocol.ParseReport(exit.Message)
	return report, ok && report.Outcome != ""
}

// TaskEnded reports whether a one-shot pod's work is over. The pod itself runs on if a sidecar was injected into it.
func TaskEnded(pod *corev1.Pod) bool {
	return Ended(pod) || taskContainer(pod).State.Terminated != nil
}

// taskContainer returns the one regular container that hwrules gave a one-shot pod. Its status is empty if there is none yet.
func taskContainer(pod *corev1.Pod) corev1.ContainerStatus {
	for _, container := range pod.Status.ContainerStatuses {
		if render.IsOwnContainer(container.Name) {
			return container
		}
	}
	return corev1.ContainerStatus{}
}

// TaskReport returns a one-shot pod's result, which has no Outcome until its work is over.
func TaskReport(pod *corev1.Pod) protocol.Report {
	own := taskContainer(pod)
	if exit := own.State.Terminated; pod.Status.Phase == corev1.PodSucceeded || (exit != nil && exit.ExitCode == 0) {
		report, _ := lastReport(own)
		return protocol.Report{Outcome: protocol.Done, Holders: report.Holders, Devices: report.Devices, Faulty: report.Faulty, Units: report.Units}
	}
	if !TaskEnded(pod) {
		return protocol.Report{}
	}
	// An injected sidecar may be an init container too. It fails when it is stopped, so it must not come before hwrules' own report.
	for _, container := range slices.Concat([]corev1.ContainerStatus{own}, containerStatuses(pod)) {
		exit := container.State.Terminated
		if exit == nil || exit.ExitCode == 0 {
			continue
		}
		if report, ok := protocol.ParseReport(exit.Message); ok {
			return report
		}
		message := fmt.Sprintf("container %s of pod %s exited with status %d: %.300s", container.Name, pod.Name, exit.ExitCode, LastLine(exit.Message))
		return protocol.Report{Outcome: protocol.Failed, Message: strings.TrimSuffix(message, ": ")}
	}
	return protocol.Report{Outcome: protocol.Failed, Message: fmt.Sprintf("pod %s failed: %.300s", pod.Name, cmp.Or(pod.Status.Message, pod.Status.Reason))}
}

// FinishedAt returns when the last of a pod's containers exited, by the API server's clock. The node's may be wrong,
// so it only tells how long the pod ran. That is bounded, since the clock may have been set meanwhile.
func FinishedAt(pod *corev1.Pod) time.Time {
	var ran time.Duration
	for _, container := range containerStatuses(pod) {
		if exit := container.State.Terminated; exit != nil && pod.Status.StartTime != nil {
			ran = max(ran, exit.FinishedAt.Sub(pod.Status.StartTime.Time))
		}
	}
	return pod.CreationTimestamp.Add(min(ran, render.BuildDeadline))
}

// LastLine passes over empty ones.
func LastLine(log string) string {
	log = strings.TrimSpace(log)
	return log[strings.LastIndexByte(log, '\n')+1:]
}
