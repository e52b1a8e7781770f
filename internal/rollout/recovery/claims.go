package recovery

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/hwrules/hwrules/internal/rollout/podstatus"
)

// Claims are the ResourceClaims on one of hwrules' DRA drivers, whose DeviceClass has the same name.
type Claims struct {
	driver string
	// missing has each claim, by namespace/name, with an allocated device that is no longer published, or with "".
	missing map[string]string
}

// NewClaims takes all of the cluster's claims, and the driver's slices.
func NewClaims(driver string, claims []resourcev1.ResourceClaim, offers []resourcev1.ResourceSlice) Claims {
	type pooledDevice struct{ pool, name string }
	published := map[pooledDevice]bool{}
	for _, slice := range offers {
		for _, device := range slice.Spec.Devices {
			published[pooledDevice{slice.Spec.Pool.Name, device.Name}] = true
		}
	}
	c := Claims{driver: driver, missing: map[string]string{}}
	isOurs := func(r resourcev1.DeviceRequest) bool { return r.Exactly != nil && r.Exactly.DeviceClassName == driver }
	for _, claim := range claims {
		if !slices.ContainsFunc(claim.Spec.Devices.Requests, isOurs) {
			continue
		}
		key := claim.Namespace + "/" + claim.Name
		c.missing[key] = ""
		if claim.Status.Allocation == nil {
			continue
		}
		for _, result := range claim.Status.Allocation.Devices.Results {
			if result.Driver == driver && !published[pooledDevice{result.Pool, result.Device}] {
				c.missing[key] = result.Device
			}
		}
	}
	return c
}

// Claimants returns those of the pods that have one of the claims.
func (c Claims) Claimants(pods []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		return !slices.ContainsFunc(podstatus.ClaimNames(pod), func(name string) bool {
			_, found := c.missing[pod.Namespace+"/"+name]
			return found
		})
	})
}

// Waiting returns the claimants that cannot start for want of a device.
func (c Claims) Waiting(resource string, claimants []*corev1.Pod) []Finding {
	// The scheduler's message is the only place that says why a claim is not allocated.
	findsNoDevice := func(condition corev1.PodCondition) bool {
		return condition.Reason == corev1.PodReasonUnschedulable && strings.Contains(condition.Message, "cannot allocate all claims")
	}
	someoneLeaves := slices.ContainsFunc(claimants, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	var findings []Finding
	for _, pod := range claimants {
		if IsPending(pod) && slices.ContainsFunc(pod.Status.Conditions, findsNoDevice) {
			finding := Waiting(pod, resource, "no free device of "+c.driver+" fits its claim")
			finding.Passing = someoneLeaves
			findings = append(findings, finding)
		}
		// A node reports the losses that it has seen, but not a device that has been missing since it booted.
		if device := c.missingDeviceOf(pod); device != "" && pod.DeletionTimestamp == nil && !hasRunningContainer(pod) {
			findings = append(findings, Waiting(pod, resource, "its claim is on "+device+", which "+c.driver+" no longer offers"))
		}
	}
	return findings
}

func (c Claims) missingDeviceOf(pod *corev1.Pod) string {
	for _, name := range podstatus.ClaimNames(pod) {
		if device := c.missing[pod.Namespace+"/"+name]; device != "" {
			return device
		}
	}
	return ""
}

func hasRunningContainer(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool { return status.State.Running != nil })
}
