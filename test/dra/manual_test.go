package dra_test

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/pkg/rule"
	"github.com/hwrules/hwrules/test/internal/lab"
)

var yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

// applyExample applies the block of the manual that defines an object, and returns it.
func (n *node) applyExample(name string) string {
	n.t.Helper()
	page, err := os.ReadFile(lab.Root("docs/dra.md"))
	n.check(err)
	for _, block := range yamlBlock.FindAllStringSubmatch(string(page), -1) {
		if strings.Contains(block[1], "metadata: {name: "+name+"}") {
			n.check(n.Apply(block[1]))
			return block[1]
		}
	}
	n.t.Fatalf("the manual has no example named %s", name)
	return ""
}

// addressesOf waits until a pod is on this node, and says which devices its one claim has.
func (n *node) addressesOf(name string) (addresses []string) {
	n.t.Helper()
	var pod *corev1.Pod
	lab.Eventually(n.t, patience, func() (err error) {
		if pod, err = n.Client.CoreV1().Pods(metav1.NamespaceDefault).Get(n.t.Context(), name, metav1.GetOptions{}); err != nil || pod.Spec.NodeName != n.name {
			return errors.Join(err, fmt.Errorf("pod %s is not on %s: %+v", name, n.name, pod.Status.Conditions))
		}
		return nil
	})
	claim, err := n.Client.ResourceV1().ResourceClaims(pod.Namespace).Get(n.t.Context(), podstatus.ClaimNames(pod)[0], metav1.GetOptions{})
	n.check(err)
	for _, result := range claim.Status.Allocation.Devices.Results {
		for _, slice := range n.slices() {
			for _, d := range slice.Spec.Devices {
				if d.Name == result.Device {
					addresses = append(addresses, attributesOf(d)["address"])
				}
			}
		}
	}
	return slices.Sorted(slices.Values(addresses))
}

func TestTheManualsClaimForAStick(t *testing.T) {
	n := newNode(t, "zigbee", rule.Expose{}, stick("1-1", "DE2400999", 0), stick("1-2", "DE2400123", 1))
	n.start()
	n.applyExample("upstairs")
	n.expect("the pod's device", n.addressesOf("zigbee2mqtt"), []string{"1-2"})
}

func TestTheManualsSharedClaim(t *testing.T) {
	n := newNode(t, "intel-gpu", rule.Expose{}, card("0000:00:02.0", 0))
	n.start()
	n.check(n.Apply(strings.ReplaceAll(n.applyExample("transcoder"), "jellyfin", "frigate")))
	for _, pod := range []string{"jellyfin", "frigate"} {
		n.expect("the device of "+pod, n.addressesOf(pod), []string{"0000:00:02.0"})
	}
}

func TestTheManualsClaimForNeighbours(t *testing.T) {
	n := newNode(t, "hailo", rule.Expose{Shares: 2}, card("0000:01:00.0", 0), card("0001:01:00.0", 1), card("0001:02:00.0", 2))
	n.start()
	n.applyExample("neighbours")
	n.check(n.Apply(`
apiVersion: v1
kind: Pod
metadata: {name: inference}
spec:
  resourceClaims: [{name: npus, resourceClaimTemplateName: neighbours}]
  containers: [{name: main, image: app, resources: {claims: [{name: npus}]}}]`))
	n.expect("the pod's devices", n.addressesOf("inference"), []string{"0001:01:00.0", "0001:02:00.0"})
}
