package dra_test

import (
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	drapb "k8s.io/kubelet/pkg/apis/dra/v1"

	"github.com/hwrules/hwrules/pkg/rule"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// These features are on by default in the newest Kubernetes.

func (n *node) addRequester(name, resource string) {
	n.t.Helper()
	n.check(n.Apply(fmt.Sprintf(
		`{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {containers: [{name: main, image: app, resources: {limits: {%s: 1}}}]}}`, name, resource)))
}

func TestAPodThatRequestsTheResourceGetsADeviceThroughDRA(t *testing.T) {
	lab.NeedKubernetes(t, "1.37")
	n := newNode(t, "requested", rule.Expose{Resource: "example.com/requested", Path: "/dev/zigbee"}, stick("1-1", "AB", 0))
	kubelet, _ := n.start()
	n.addRequester("unchanged", "example.com/requested")
	n.expect("the pod's device", n.addressesOf("unchanged"), []string{"1-1"})

	pod, err := n.Client.CoreV1().Pods(metav1.NamespaceDefault).Get(t.Context(), "unchanged", metav1.GetOptions{})
	n.check(err)
	claim, err := n.Client.ResourceV1().ResourceClaims(pod.Namespace).Get(t.Context(), pod.Status.ExtendedResourceClaimStatus.ResourceClaimName, metav1.GetOptions{})
	n.check(err)
	names, refusal := kubelet.prepare(&drapb.Claim{Namespace: claim.Namespace, Name: claim.Name, Uid: string(claim.UID)})
	n.expect("the driver's refusal", refusal, "")
	n.expect("the container's nodes", n.mustResolve(names).Numbers, map[string]string{"/dev/zigbee": "c 166:0"})
}

func TestAnAdministratorsTaintKeepsPodsOffOneDevice(t *testing.T) {
	lab.NeedKubernetes(t, "1.37")
	n := newNode(t, "tainted", rule.Expose{Resource: "example.com/tainted"}, stick("1-1", "AB", 0), stick("1-2", "CD", 1))
	_, stopOld := n.start()
	names := map[string]string{}
	for _, d := range n.awaitDevices(2) {
		names[attributesOf(d)["address"]] = d.Name
	}
	taint := func(address, effect string) {
		n.check(n.Apply(fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: DeviceTaintRule, metadata: {name: repair-%s},
  spec: {deviceSelector: {driver: tainted.hwrules.io, pool: %s, device: %s}, taint: {key: example.com/repair, effect: %s}}}`, address, n.name, names[address], effect)))
	}

	// The taint goes by the device's name, which must outlast the driver.
	taint("1-1", "NoSchedule")
	n.start()
	stopOld()
	n.addRequester("spared", "example.com/tainted")
	n.expect("the pod's device", n.addressesOf("spared"), []string{"1-2"})

	taint("1-2", "NoExecute")
	lab.Eventually(t, patience, func() error {
		pod, err := n.Client.CoreV1().Pods(metav1.NamespaceDefault).Get(t.Context(), "spared", metav1.GetOptions{})
		if apierrors.IsNotFound(err) || (err == nil && pod.DeletionTimestamp != nil) {
			return nil
		}
		return fmt.Errorf("the pod is still there: %w", err)
	})
}
