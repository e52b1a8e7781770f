package podstatus

import corev1 "k8s.io/api/core/v1"

// ClaimNames covers the ResourceClaims that a pod names, and those that were generated for it.
func ClaimNames(pod *corev1.Pod) []string {
	var names []string
	for _, claim := range pod.Spec.ResourceClaims {
		if claim.ResourceClaimName != nil {
			names = append(names, *claim.ResourceClaimName)
		}
	}
	for _, generated := range pod.Status.ResourceClaimStatuses {
		if generated.ResourceClaimName != nil {
			names = append(names, *generated.ResourceClaimName)
		}
	}
	if extended := pod.Status.ExtendedResourceClaimStatus; extended != nil {
		names = append(names, extended.ResourceClaimName)
	}
	return names
}
