package recovery

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/rule"
)

const (
	// startupTime is how long after its start a program may reset its device. Replacing it would only repeat the reset.
	startupTime = time.Minute
	// statusPrecision is that of the times in a pod's status, which are rounded down.
	statusPrecision = time.Second
)

// user is a container with one device that it holds.
type user struct {
	pod             *corev1.Pod
	status          corev1.ContainerStatus
	device          protocol.ServedDevice
	onLoss          rule.OnLoss
	specUnreadSince time.Time
}

// judge returns nil if all is well.
func (u user) judge(in Input) *Finding {
	switch absence := u.device.Absence; {
	case u.hasDeadNode(isTaken):
		return u.evict(WrongDevice, EvictAtOnce, "its node for %s has come to lead to another device", u.device)
	case u.device.Faulty:
		return u.finding(DeviceFaulty, Wait, "%s is Faulty, as %s; reset it, or delete the pod to give it another", u.device, u.device.Withheld)
	case u.startedWithoutCDI(in.Now):
		return u.finding(NoCDI, NeedsPerson, "it started without %s, because the runtime has read no CDI spec; turn CDI on there, and delete the pod", u.device)
	// A StatefulSet's new pod has the name of the one that the report is about.
	case absence == nil || u.pod.Status.StartTime == nil || u.pod.Status.StartTime.After(absence.LeftAt):
		return nil
	case u.device.Lost:
		return u.judgeLoss(in)
	case u.status.State.Running != nil:
		return u.judgeRunning()
	}
	return u.judgeStopped()
}

func (u user) judgeLoss(in Input) *Finding {
	destination, obstacle := in.Destinations[u.device.Hardware], ""
	if destination != nil {
		if obstacle = whyCannotMove(u.pod, destination, in.Volumes); obstacle == "" {
			return u.evict(OutOfReach, Evict, "%s has been carried to node %s", u.device, destination.Name)
		}
	}
	switch {
	case u.onLoss == rule.OnLossEvict && u.device.Absence.Settled:
		return u.evict(DeviceLost, Evict, "%s is gone, and the rule has onLoss: Evict", u.device)
	case destination != nil:
		return u.finding(OutOfReach, NeedsPerson, "%s has been carried to node %s, and the pod stays, because %s", u.device, destination.Name, obstacle)
	// The node cannot tell that the container has exited, so it withholds that other device for as long as the pod stays.
	case u.status.State.Running == nil && u.device.Absence.Settled && slices.ContainsFunc(u.device.DeadNodes, isTaken):
		return u.evict(DeviceLost, Evict, "%s is gone, and the pod keeps the device that now has its number from being offered", u.device)
	case slices.ContainsFunc(in.Report.Devices, func(d protocol.PresentDevice) bool { return d.Hardware == u.device.Hardware }):
		return u.finding(DeviceLost, Wait, "%s is plugged in, but has lost its driver or is no longer the rule's", u.device)
	}
	return u.finding(DeviceLost, Wait, "%s is gone; plug it in again, or delete the pod to give it another", u.device)
}

func (u user) judgeRunning() *Finding {
	absence, started := u.device.Absence, u.startedAt()
	var cause string
	switch {
	case started.Add(statusPrecision).After(u.device.ArrivedAt):
		return nil
	case absence.Stale && u.startedBetween(absence.StaleFrom, cmp.Or(absence.StaleUntil, u.device.ArrivedAt)):
		cause = "the container began before that, and has its old nodes"
	case absence.Unclaimed:
		cause = "the program that had claimed it has not claimed it again"
	default:
		return nil
	}

	resetAtStart := !absence.LeftAt.Before(started) && u.device.ArrivedAt.Sub(started) < startupTime
	switch certain := absence.Unclaimed || u.hasDeadNode(func(protocol.DeadNode) bool { return true }); {
	case resetAtStart && certain:
		return u.finding(DeviceReset, Wait, "%s reset within a minute of the container's start, and %s; the pod stays, since a new one may do the same", u.device, cause)
	case resetAtStart:
		return u.finding(DeviceReset, Note, "%s reset within a minute of the container's start; the pod stays, and works if its program has opened the device again", u.device)
	case !absence.Settled:
		return u.finding(OutOfReach, Wait, "%s is back, but %s; it has %s to heal itself", u.device, cause, protocol.RecoveryDelay)
	}
	return u.evict(OutOfReach, Evict, "%s is back, but %s", u.device, cause)
}

// judgeStopped leaves a container that has exited to the kubelet, unless that fails to create it.
func (u user) judgeStopped() *Finding {
	waiting, last := u.status.State.Waiting, u.status.LastTerminationState.Terminated
	switch {
	case waiting == nil:
		return nil
	case waiting.Reason == "CreateContainerError" && u.device.Absence.Settled:
		return u.evict(OutOfReach, Evict, "%s is back, but the container still cannot be created", u.device)
	case last == nil || last.StartedAt.Time.Before(u.device.ArrivedAt):
		return u.finding(OutOfReach, Wait, "%s is back, and the kubelet has yet to start the container again", u.device)
	}
	return nil
}

// startedAt is zero for a container that is not running.
func (u user) startedAt() time.Time {
	if running := u.status.State.Running; running != nil {
		return running.StartedAt.Time
	}
	return time.Time{}
}

func (u user) startedBetween(from, until time.Time) bool {
	started := u.startedAt()
	return u.status.State.Running != nil && !started.Before(from.Truncate(statusPrecision)) && !started.After(until)
}

func (u user) hasDeadNode(test func(protocol.DeadNode) bool) bool {
	return slices.ContainsFunc(u.device.DeadNodes, func(node protocol.DeadNode) bool { return test(node) && u.startedBetween(node.From, node.Until) })
}

func isTaken(node protocol.DeadNode) bool { return node.Taken }

// startedWithoutCDI gives the node time to report that the runtime has read the spec.
func (u user) startedWithoutCDI(now time.Time) bool {
	started := u.startedAt()
	return !u.specUnreadSince.IsZero() && started.After(u.specUnreadSince) && now.Sub(started) > protocol.RecoveryDelay
}

func (u user) finding(reason Reason, remedy Remedy, format string, args ...any) *Finding {
	return &Finding{Pod: u.pod, Resource: u.device.Resource, Reason: reason, Remedy: remedy, Message: fmt.Sprintf(format, args...)}
}

// evict is finding for a pod that should be replaced, if it may be.
func (u user) evict(reason Reason, remedy Remedy, format string, args ...any) *Finding {
	finding := u.finding(reason, remedy, format, args...)
	if why := whyNotEvicted(u.pod, u.onLoss); why != "" {
		finding.Remedy, finding.Message = NeedsPerson, finding.Message+"; delete the pod, which is not evicted because "+why
	}
	return finding
}

// isReplica reports whether the pod's controller replaces it, and counts that as no failure.
func isReplica(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.APIVersion == "apps/v1" && slices.Contains([]string{"ReplicaSet", "StatefulSet", "DaemonSet"}, owner.Kind)
}

// whyNotEvicted says what an eviction could lose, or gives "".
func whyNotEvicted(pod *corev1.Pod, onLoss rule.OnLoss) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	isOnDisk := func(v corev1.Volume) bool {
		return v.EmptyDir != nil && v.EmptyDir.Medium == corev1.StorageMediumDefault && !render.IsOwnVolume(pod, v)
	}
	switch onDisk := slices.IndexFunc(pod.Spec.Volumes, isOnDisk); {
	case onLoss == rule.OnLossKeep:
		return "the rule has onLoss: Keep"
	case owner == nil || owner.Kind == "Node":
		return "no controller would replace it"
	case onLoss == rule.OnLossEvict:
		return ""
	case !isReplica(pod):
		return fmt.Sprintf("it belongs to a %.63s", owner.Kind)
	case onDisk >= 0:
		return "its emptyDir " + pod.Spec.Volumes[onDisk].Name + " would be lost"
	}
	return ""
}
