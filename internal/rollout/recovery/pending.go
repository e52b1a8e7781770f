package recovery

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelpers "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
)

// IsPending reports whether a pod waits for the scheduler.
func IsPending(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && len(pod.Spec.SchedulingGates) == 0 && pod.DeletionTimestamp == nil && !podstatus.Ended(pod)
}

// WaitingFor returns the pods that cannot start for want of a unit of a device plugin's resource. pods must include all that request it.
func WaitingFor(resource string, pods []*corev1.Pod, nodes []*corev1.Node) []Finding {
	// kept leaves out the units of pods that are terminating.
	taken, kept := map[string]int64{}, map[string]int64{}
	for _, pod := range pods {
		if podstatus.Ended(pod) {
			continue
		}
		units := unitsOf(pod, resource)
		if taken[pod.Spec.NodeName] += units; pod.DeletionTimestamp == nil {
			kept[pod.Spec.NodeName] += units
		}
	}
	var findings []Finding
	for _, pod := range pods {
		needed := unitsOf(pod, resource)
		if needed > 0 && willBeRejected(pod, resource, nodes) {
			findings = append(findings, Waiting(pod, resource, "it is bound to a node that does not offer "+resource))
		}
		if needed == 0 || !IsPending(pod) {
			continue
		}
		switch offered, fits := roomFor(pod, resource, nodes, taken); {
		case fits:
		case !offered:
			findings = append(findings, Waiting(pod, resource, "no node that it may run on offers "+resource))
		default:
			finding := Waiting(pod, resource, fmt.Sprintf("it needs %d of %s, and other pods hold what is on offer", needed, resource))
			_, finding.Passing = roomFor(pod, resource, nodes, kept)
			findings = append(findings, finding)
		}
	}
	return findings
}

// willBeRejected is true of a pod that names a node without the resource. Its controller makes one such pod after another.
func willBeRejected(pod *corev1.Pod, resource string, nodes []*corev1.Node) bool {
	return pod.Status.StartTime == nil && pod.DeletionTimestamp == nil && slices.ContainsFunc(nodes, func(node *corev1.Node) bool {
		allocatable := node.Status.Allocatable[corev1.ResourceName(resource)]
		return node.Name == pod.Spec.NodeName && allocatable.IsZero()
	})
}

// IsPendingReplica reports whether a pod can be replaced at no cost.
func IsPendingReplica(pod *corev1.Pod) bool { return IsPending(pod) && isReplica(pod) }

// Waiting is the finding for a pod that cannot start for want of a device. A batch system's pods are meant to queue.
func Waiting(pod *corev1.Pod, resource, why string) Finding {
	finding := Finding{Pod: pod, Resource: resource, Reason: NoDevice, Remedy: Wait, Message: why}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.APIVersion != "apps/v1" {
		finding.Remedy = Note
	}
	return finding
}

// roomFor reports whether a node that the pod may run on offers the resource, and whether one has enough of it left.
func roomFor(pod *corev1.Pod, resource string, nodes []*corev1.Node, taken map[string]int64) (offered, fits bool) {
	affinity, needed := nodeaffinity.GetRequiredNodeAffinity(pod), unitsOf(pod, resource)
	for _, node := range nodes {
		allocatable := node.Status.Allocatable[corev1.ResourceName(resource)]
		if allocatable.IsZero() || !rollout.Up(node) {
			continue
		}
		if allowed, _ := affinity.Match(node); allowed {
			offered, fits = true, fits || allocatable.Value()-taken[node.Name] >= needed
		}
	}
	return offered, fits
}

func unitsOf(pod *corev1.Pod, resource string) int64 {
	units := resourcehelpers.PodLimits(pod, resourcehelpers.PodResourcesOptions{})[corev1.ResourceName(resource)]
	return units.Value()
}
