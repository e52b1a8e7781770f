// Package drain says which of a node's pods a drain evicts, and which it waits for.
package drain

import (
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/pkg/label"
)

// Taint keeps new pods off a node for as long as it holds a slot.
var Taint = corev1.Taint{Key: label.DrainingTaint, Effect: corev1.TaintEffectNoSchedule}

// Scope describes the pods that a disruption disturbs.
type Scope struct {
	All bool
	// TaintedBy is a moment at which the node had its taint. All leaves out pods that were made later.
	TaintedBy time.Time
	// Resources covers the pods that request one of them, or have a ResourceClaim from a driver of that name. A * stands for any text.
	Resources []string
	// ClaimDrivers lists the DRA drivers that have allocated each pod's ResourceClaims.
	ClaimDrivers map[types.UID][]string
	// ReadyLabels covers the pods that select on one of them.
	ReadyLabels []string

	// Forced are the parts of the scope in which pods without a controller are evicted too.
	Forced []Scope
	// BegunAt is when a disruption took its slot, once it has begun to evict. No pod that is made later keeps it from finishing.
	BegunAt time.Time
	// Vacated are the Resources that the host is to lose, and Reallocated those that another allocator is to hand out.
	Vacated, Reallocated []string
	// LostLabels are off the node by then, which removes the pods of DaemonSets that need them.
	LostLabels []string
	// Final is for after the drain. It also covers a pod that has got a vacated device meanwhile, by tolerating every taint.
	Final bool
}

// Union covers the pods of both.
func (s Scope) Union(other Scope) Scope {
	s.All = s.All || other.All
	s.Resources, s.ReadyLabels = slices.Concat(s.Resources, other.Resources), slices.Concat(s.ReadyLabels, other.ReadyLabels)
	s.Vacated, s.Reallocated = slices.Concat(s.Vacated, other.Vacated), slices.Concat(s.Reallocated, other.Reallocated)
	s.Forced, s.LostLabels = slices.Concat(s.Forced, other.Forced), slices.Concat(s.LostLabels, other.LostLabels)
	return s
}

// Pods returns those of the pods that must be gone before the drain is over, including any that are terminating.
func (s Scope) Pods(pods []*corev1.Pod) []*corev1.Pod {
	var covered []*corev1.Pod
	for _, pod := range pods {
		if s.covers(pod) {
			covered = append(covered, pod)
		}
	}
	return covered
}

func (s Scope) covers(pod *corev1.Pod) bool {
	if ToleratesTaint(pod) {
		return s.Final && evictable(pod) && s.keepsVacatedDevice(pod)
	}
	return evictable(pod) && s.disturbs(pod)
}

func (s Scope) disturbs(pod *corev1.Pod) bool {
	return (s.All && !s.cameBack(pod)) || s.usesDevices(pod)
}

// Unfinished returns a selected pod that may yet finish, or nil. A DaemonSet's pod and a static pod never do.
func Unfinished(pods []*corev1.Pod, selector labels.Selector) *corev1.Pod {
	for _, pod := range pods {
		if evictable(pod) && selector.Matches(labels.Set(pod.Labels)) {
			return pod
		}
	}
	return nil
}

// maxStaying keeps the node's state small.
const maxStaying = 5

// Staying names the first few pods that use the devices, and are left running because they tolerate the taint.
func (s Scope) Staying(pods []*corev1.Pod) []string {
	var names []string
	for _, pod := range pods {
		if evictable(pod) && ToleratesTaint(pod) && s.usesDevices(pod) && !s.keepsVacatedDevice(pod) {
			names = append(names, pod.Namespace+"/"+pod.Name)
		}
	}
	slices.Sort(names)
	return names[:min(len(names), maxStaying)]
}

// DescribeStaying is the warning for a pod that Staying names.
func DescribeStaying(pod string) string {
	return "pod " + pod + " uses the device, but tolerates the taint " + label.DrainingTaint + ", so it is not evicted"
}

// cameBack reports whether a pod got onto the tainted node by naming it, as Longhorn's do. Evicting it again would never end.
func (s Scope) cameBack(pod *corev1.Pod) bool {
	return !s.TaintedBy.IsZero() && pod.CreationTimestamp.After(s.TaintedBy)
}

func (s Scope) usesDevices(pod *corev1.Pod) bool {
	return s.requestsResource(pod) || s.hasClaim(pod) || s.selectsOnReadyLabel(pod)
}

// evictable leaves out pods that eviction cannot remove for good.
func evictable(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return !mirror && !podstatus.Ended(pod) && !ownedByDaemonSet(pod)
}

// ToleratesTaint reports whether a pod could come straight back after its eviction.
func ToleratesTaint(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, tolerates)
}

// asksToStay reports whether a pod tolerates the taint by name. One that tolerates every taint was not written with this one in mind.
func asksToStay(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == Taint.Key && tolerates(t) })
}

func tolerates(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &Taint, false) }

func ownedByDaemonSet(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

func (s Scope) requestsResource(pod *corev1.Pod) bool {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, list := range []corev1.ResourceList{container.Resources.Limits, container.Resources.Requests} {
			for name, amount := range list {
				if !amount.IsZero() && s.names(string(name)) {
					return true
				}
			}
		}
	}
	return false
}

func (s Scope) hasClaim(pod *corev1.Pod) bool {
	return slices.ContainsFunc(s.ClaimDrivers[pod.UID], s.names)
}

// names reports whether Resources covers a resource or a driver.
func (s Scope) names(name string) bool {
	return slices.ContainsFunc(s.Resources, func(pattern string) bool { return fits(pattern, name) })
}

// fits matches a name against a pattern in which * stands for any text, / included.
func fits(pattern, name string) bool {
	matches, _ := path.Match(strings.ReplaceAll(pattern, "/", " "), strings.ReplaceAll(name, "/", " "))
	return matches
}

func (s Scope) selectsOnReadyLabel(pod *corev1.Pod) bool {
	return slices.ContainsFunc(s.ReadyLabels, func(key string) bool { return mayNeedLabel(pod, key) })
}
