package drain

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/pkg/label"
)

// Obstacle is a pod that a drain would destroy, or that would outlast it and make the change fail.
type Obstacle struct {
	Pod *corev1.Pod
	// Why names the pod, and says what to do about it.
	Why string
}

// Obstacles returns those among the pods.
func (s Scope) Obstacles(pods []*corev1.Pod) []Obstacle {
	var found []Obstacle
	for _, pod := range pods {
		if why := s.whyInTheWay(pod); why != "" {
			found = append(found, Obstacle{pod, fmt.Sprintf("pod %s/%s %s", pod.Namespace, pod.Name, why)})
		}
	}
	return found
}

func (s Scope) whyInTheWay(pod *corev1.Pod) string {
	const orLetItStay = ", or let it tolerate " + label.DrainingTaint + " by name if it may stay"
	switch covered := s.covers(pod); {
	case pod.DeletionTimestamp != nil || leavesWith(pod, s.LostLabels):
	case covered && !s.mayDestroy(pod):
		return "has no controller to bring it back; delete it, or set rollout.force"
	case covered:
	case s.holds(pod, s.Reallocated):
		return "has the device and is not evicted; delete it, or the device could be allocated twice"
	case s.keepsVacatedDevice(pod) && evictable(pod):
		return "has the device and tolerates every taint, so it would come straight back; narrow its tolerations" + orLetItStay
	case s.keepsVacatedDevice(pod) && ownedByDaemonSet(pod):
		return "has the device, and its DaemonSet would keep it there; make it select on the rule's ready label" + orLetItStay
	case s.keepsVacatedDevice(pod):
		return "has the device and is a static pod; remove it" + orLetItStay
	}
	return ""
}

// mayDestroy reports whether a pod may be evicted.
func (s Scope) mayDestroy(pod *corev1.Pod) bool {
	cameLate := !s.BegunAt.IsZero() && !pod.CreationTimestamp.Time.Before(s.BegunAt)
	return metav1.GetControllerOfNoCopy(pod) != nil || cameLate || slices.ContainsFunc(s.Forced, func(forced Scope) bool {
		forced.ClaimDrivers = s.ClaimDrivers
		return forced.disturbs(pod)
	})
}

func (s Scope) keepsVacatedDevice(pod *corev1.Pod) bool {
	return s.holds(pod, s.Vacated) && !asksToStay(pod)
}

func (s Scope) holds(pod *corev1.Pod, resources []string) bool {
	return Scope{Resources: resources, ClaimDrivers: s.ClaimDrivers}.holdsDevice(pod)
}
