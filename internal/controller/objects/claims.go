package objects

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/hwrules/hwrules/internal/rollout/podstatus"
)

// ClaimDrivers returns the DRA drivers that have allocated each pod's ResourceClaims.
// An allocation does not change while a pod uses it, so what is known from an earlier call is not read again.
func ClaimDrivers(ctx context.Context, client kubernetes.Interface, pods []*corev1.Pod, known map[types.UID][]string) (map[types.UID][]string, error) {
	drivers := map[types.UID][]string{}
	for _, pod := range pods {
		if len(known[pod.UID]) > 0 {
			drivers[pod.UID] = known[pod.UID]
			continue
		}
		for _, name := range podstatus.ClaimNames(pod) {
			claim, err := client.ResourceV1().ResourceClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
			if apierrors.IsNotFound(err) || (err == nil && claim.Status.Allocation == nil) {
				continue
			}
			if err != nil {
				return nil, fmt.Errorf("reading a ResourceClaim of pod %s/%s: %w", pod.Namespace, pod.Name, err)
			}
			for _, result := range claim.Status.Allocation.Devices.Results {
				drivers[pod.UID] = append(drivers[pod.UID], result.Driver)
			}
		}
	}
	return drivers, nil
}
