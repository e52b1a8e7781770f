package recovery

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAClaimantWaitsWhileItIsStoppedAndItsDeviceIsNotPublished(t *testing.T) {
	const driver = "stick.hwrules.io"
	claim := resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "home", Name: "radio"}}
	claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: driver}}}
	claim.Status.Allocation = &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{
		Results: []resourcev1.DeviceRequestAllocationResult{{Driver: driver, Pool: "garage", Device: "a-0"}},
	}}
	for name, c := range map[string]struct {
		publishedBy string
		runs        bool
		says        string
	}{
		"published":            {"garage", false, ""},
		"only a namesake":      {"attic", false, "its claim is on a-0, which " + driver + " no longer offers"},
		"for its node to tell": {"attic", true, ""},
	} {
		s := newScene()
		s.pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{ResourceClaimName: &claim.Name}}
		if !c.runs {
			s.waitFor("ContainerCreating")
		}
		offer := resourcev1.ResourceSlice{Spec: resourcev1.ResourceSliceSpec{Pool: resourcev1.ResourcePool{Name: c.publishedBy}, Devices: []resourcev1.Device{{Name: "a-0"}}}}
		claims := NewClaims(driver, []resourcev1.ResourceClaim{claim}, []resourcev1.ResourceSlice{offer})
		var said strings.Builder
		for _, finding := range claims.Waiting(stickResource, claims.Claimants([]*corev1.Pod{s.pod, newScene().pod})) {
			said.WriteString(finding.Message)
		}
		if said.String() != c.says {
			t.Errorf("%s: got %q, want %q", name, said.String(), c.says)
		}
	}
}
