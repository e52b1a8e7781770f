package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
)

// UnitsToTest returns how many units hwrules adds to a test's request: all that are free, unless the test asks for some itself.
// A test that cannot be had beside the node's other pods is not run.
func UnitsToTest(rev *revision.Revision, units protocol.Units) (added int, canRun bool) {
	if rev.Expose == nil {
		return 0, true
	}
	switch asked := ruleset.TestRequest(rev.Test, rev.Expose); {
	case units.Free == 0:
		return 0, false
	case asked > 0 || rev.ViaDRA():
		return 0, asked <= units.Free || units.Taken == 0
	}
	return units.Free, true
}

// WasTurnedAway reports whether the kubelet has refused a test's pod, as it does while a device plugin has yet to register again.
func WasTurnedAway(pod *corev1.Pod) bool {
	return podstatus.FoundNoRoom(pod) || pod.Status.Reason == "UnexpectedAdmissionError"
}

// TestReport returns a test's result, with its last line as the message. It has no Outcome until the test has run.
func TestReport(pod *corev1.Pod) protocol.Report {
	switch {
	case WasTurnedAway(pod) || !podstatus.TaskEnded(pod):
		return protocol.Report{}
	case pod.Status.Reason == "DeadlineExceeded":
		return protocol.Report{Outcome: protocol.Failed, Message: "it has not ended within rollout.timeout"}
	}
	exit := exitOf(pod)
	if exit == nil {
		return podstatus.TaskReport(pod)
	}
	line := fmt.Sprintf("%.300s", podstatus.LastLine(exit.Message))
	if exit.ExitCode == 0 {
		return protocol.Report{Outcome: protocol.Done, Message: line}
	}
	return protocol.Report{Outcome: protocol.Failed, Message: strings.TrimSuffix(fmt.Sprintf("it exited with status %d: %s", exit.ExitCode, line), ": ")}
}

// exitOf returns that of the test's container, or else of an init container that has failed. It may return nil.
func exitOf(pod *corev1.Pod) (exit *corev1.ContainerStateTerminated) {
	for _, c := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		if ended := c.State.Terminated; ended != nil && ended.Reason != "ContainerStatusUnknown" && (c.Name == render.TestContainer || ended.ExitCode != 0) {
			if c.Name == render.TestContainer {
				return ended
			}
			exit = cmp.Or(exit, ended)
		}
	}
	return exit
}

// Blame is what a failed test says about devices.
type Blame int

const (
	// NoDevice is for a test that has not run, as for want of its image or of room.
	NoDevice Blame = iota
	// SomeDevice is for one that may have had any of several.
	SomeDevice
	// TheFreeDevice is for one that can only have had that.
	TheFreeDevice
)

// BlameOf takes the pod of a failed test, and the units that there were before it.
func BlameOf(pod *corev1.Pod, units protocol.Units) Blame {
	switch exit := exitOf(pod); {
	case exit == nil || exit.Reason == "StartError":
		return NoDevice
	case units.FreeDevices == 1:
		return TheFreeDevice
	}
	return SomeDevice
}
