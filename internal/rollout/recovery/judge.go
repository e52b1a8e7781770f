// Package recovery decides, from a node's report and its pods, which pods are without their device, and which of those
// to replace. It does no I/O. The controller acts on its findings, and `status` shows them. Start reading at Judge.
package recovery

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/pkg/rule"
)

// Reason says what is wrong for a pod that uses a device.
type Reason string

// The values of Reason.
const (
	// DeviceLost means that its device is gone.
	DeviceLost Reason = "DeviceLost"
	// DeviceFaulty means that its device fails a check.
	DeviceFaulty Reason = "DeviceFaulty"
	// OutOfReach means that its device is back, on this node or another, and that it cannot use that.
	OutOfReach Reason = "OutOfReach"
	// WrongDevice means that one of its nodes has come to lead to another device.
	WrongDevice Reason = "WrongDevice"
	// DeviceReset means that its device left and came back just after it started.
	DeviceReset Reason = "DeviceReset"
	// NoCDI means that the runtime started it without the device that it claimed.
	NoCDI Reason = "NoCDI"
	// NoDevice means that it cannot start for want of a device.
	NoDevice Reason = "NoDevice"
	// MayMakeNodes means that it follows a device, and has the capability MKNOD.
	MayMakeNodes Reason = "MayMakeNodes"
)

// Remedy says what becomes of a finding.
type Remedy uint8

// The values of Remedy.
const (
	// Note is worth knowing, and the pod may well work.
	Note Remedy = iota
	// Wait leaves the pod alone, since the device may return or the program may heal itself.
	Wait
	// Evict replaces the pod, with a back-off for its owner.
	Evict
	// EvictAtOnce has no back-off.
	EvictAtOnce
	// NeedsPerson is for a pod that hwrules may not replace, or that would be no better off.
	NeedsPerson
)

// Finding is one pod's trouble with one device.
type Finding struct {
	Pod *corev1.Pod
	// Rule is set for a pod that holds a device.
	Rule     string
	Resource string
	Reason   Reason
	Remedy   Remedy
	// Message names the device and the cause.
	Message string
	// Passing says that the pod waits only for another to terminate.
	Passing bool
}

// Input is one node.
type Input struct {
	Node *corev1.Node
	// Report must have passed Check.
	Report protocol.NodeReport
	// Pods are the node's.
	Pods []*corev1.Pod
	// OnLoss has each exposing rule in force.
	OnLoss map[string]rule.OnLoss
	// Destinations has, for each lost device that has been carried to another node, that node.
	Destinations map[protocol.Hardware]*corev1.Node
	// Volumes has the PersistentVolume of each claim of those devices' holders, by namespace/name.
	Volumes map[string]*corev1.PersistentVolume
	Now     time.Time
}

// Check says why a report cannot be believed of a node.
func Check(report protocol.NodeReport, node *corev1.Node, now time.Time) error {
	switch bootID := node.Status.NodeInfo.BootID; {
	case report.Node != node.Name:
		return fmt.Errorf("the report is about another node, %.63q", report.Node)
	case report.BootID != bootID && bootID != "":
		return fmt.Errorf("the report is stale: it is from another boot, %.36q", report.BootID)
	case report.NeedsAttention() && !now.Before(report.Expires):
		return fmt.Errorf("the report is stale: it expired at %s", report.Expires.UTC().Format(time.RFC3339))
	}
	return nil
}

// RunningRules returns the reports of the rules that the node runs. A report outlives its rule's pod for a while.
func RunningRules(report protocol.NodeReport, node *corev1.Node) []protocol.RuleReport {
	return slices.DeleteFunc(slices.Clone(report.Rules), func(r protocol.RuleReport) bool { return node.Labels[label.RulePrefix+r.Rule] == "" })
}

// Judge returns what is wrong for the node's pods, and a sentence for each holder that the node's pods do not bear out.
func Judge(in Input) (findings []Finding, doubts []string) {
	for _, report := range RunningRules(in.Report, in.Node) {
		for _, device := range report.Devices {
			for _, holder := range device.Holders {
				u, found := findUser(in.Pods, holder, device.Resource)
				if !found {
					doubts = append(doubts, fmt.Sprintf("the report names %.320q as a holder of %s, and the node has no such pod with a device",
						holder.Namespace+"/"+holder.Pod, device))
					continue
				}
				if u.pod.DeletionTimestamp != nil || podstatus.Ended(u.pod) {
					continue
				}
				u.device, u.onLoss, u.specUnreadSince = device, in.onLossOf(report.Rule), report.SpecUnreadSince
				if finding := u.judge(in); finding != nil {
					finding.Rule = report.Rule
					findings = append(findings, *finding)
				}
			}
		}
	}
	return findings, doubts
}

// onLossOf evicts nothing for a rule whose document is gone.
func (in Input) onLossOf(name string) rule.OnLoss {
	onLoss, inForce := in.OnLoss[name]
	if !inForce {
		return rule.OnLossKeep
	}
	return onLoss
}

func findUser(pods []*corev1.Pod, holder protocol.Holder, resource string) (user, bool) {
	i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.Namespace == holder.Namespace && pod.Name == holder.Pod })
	if i < 0 {
		return user{}, false
	}
	u := user{pod: pods[i]}
	for _, status := range slices.Concat(u.pod.Status.InitContainerStatuses, u.pod.Status.ContainerStatuses) {
		if status.Name == holder.Container {
			u.status = status
		}
	}
	return u, slices.ContainsFunc(Containers(u.pod), func(c corev1.Container) bool {
		return c.Name == holder.Container && (Requests(c, resource) || len(c.Resources.Claims) > 0)
	})
}

// Containers includes the init containers.
func Containers(pod *corev1.Pod) []corev1.Container {
	return slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
}

// Requests goes by the limit, without which an extended resource cannot be requested.
func Requests(c corev1.Container, resource string) bool {
	limit := c.Resources.Limits[corev1.ResourceName(resource)]
	return !limit.IsZero()
}
