package dra_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/expose/tracker"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/rule"
	"github.com/hwrules/hwrules/test/internal/kubelets"
	"github.com/hwrules/hwrules/test/internal/lab"
)

var gpus = []sysfs.Device{card("0000:01:00.0", 0), card("0000:02:00.0", 1), card("0000:03:00.0", 2)}

// reportHeld serves the kubelet's list of what pods hold. It comes before start, and returns the way to add to that list.
func (n *node) reportHeld() (add func(units ...string)) {
	kubelet := kubelets.ServePodResources(n.t)
	n.options.PodResources = kubelet.Socket
	return func(units ...string) {
		for _, unit := range units {
			kubelet.Claim(namespace, "holder-of-"+unit, protocol.DRADriver(n.spec.Rule), unit)
		}
	}
}

// schedule has the scheduler allocate any one unit to a new pod, and returns its device's address.
func (n *node) schedule() string {
	n.t.Helper()
	name := fmt.Sprint("pod-", serial.Add(1))
	n.check(n.Apply(fmt.Sprintf(`
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: %[1]s}
spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: %[2]s.hwrules.io}}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: %[1]s}
spec:
  resourceClaims: [{name: gpu, resourceClaimName: %[1]s}]
  containers: [{name: main, image: app, resources: {claims: [{name: gpu}]}}]`, name, n.spec.Rule), "--validate=false"))
	return n.addressesOf(name)[0]
}

func TestANewPodGetsTheLeastHeldDevice(t *testing.T) {
	// 100 shares take three slices.
	for _, shares := range []int{4, 100} {
		t.Run(fmt.Sprint(shares, " shares"), func(t *testing.T) {
			n := newNode(t, fmt.Sprint("spread", shares), rule.Expose{Shares: shares}, gpus...)
			hold := n.reportHeld()
			n.start()
			n.awaitDevices(len(gpus) * shares)
			before := n.slices()

			// The pods that had the first shares have gone, so those are free on every device.
			held := []string{fmt.Sprint(gpu1, "-", shares-1), fmt.Sprint(gpu1, "-", shares-2), fmt.Sprint(gpu2, "-", shares-1)}
			n.allocate(held...)
			hold(held...)
			lab.Eventually(t, patience, func() error {
				for i, slice := range n.slices() {
					if slice.Generation == before[i].Generation {
						return fmt.Errorf("slice %s is as it was", slice.Name)
					}
				}
				return nil
			})
			// The scheduler's cache has to see them too.
			time.Sleep(2 * time.Second)
			n.expect("the first pod's device", n.schedule(), gpus[2].Address)
		})
	}
}

func TestHoldersCauseNoWriteWhereOrderCannotHelp(t *testing.T) {
	for name, c := range map[string]struct {
		shares  int
		devices []sysfs.Device
		held    []string
	}{
		"one share":            {1, gpus, []string{gpu2 + "-0"}},
		"one device":           {4, gpus[:1], []string{gpu1 + "-2"}},
		"units taken in order": {4, gpus[:2], []string{gpu1 + "-0", gpu2 + "-0", gpu1 + "-1"}},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, "quiet", rule.Expose{Shares: c.shares}, c.devices...)
			hold := n.reportHeld()
			n.start()
			n.awaitDevices(c.shares * len(c.devices))
			n.expectNoWrites(func() { hold(c.held...) })
		})
	}
}

func TestADeviceThatAPodHoldsThroughAPluginIsNeitherPublishedNorPrepared(t *testing.T) {
	n := newNode(t, "overlap", rule.Expose{}, gpus[:2]...)
	kubelet := kubelets.ServePodResources(t)
	n.options.PodResources = kubelet.Socket
	plugin := n.spec
	plugin.Rule, plugin.Expose = "plugin", &protocol.Expose{Device: "d", Resource: "example.com/gpu", Shares: 1}
	_, err := tracker.New(plugin, n.options.Options)
	n.check(err)
	k, _ := n.start()
	n.awaitDevices(2)

	kubelet.Allocate(namespace, "app", "example.com/gpu", "pci-"+gpus[0].Address+"-0")
	n.expect("the device that is left", n.awaitDevices(1)[0].Name, gpu2+"-0")
	_, refusal := k.prepare(n.allocate(gpu1 + "-0"))
	n.expect("whether the refusal names the holder", strings.Contains(refusal, "/app holds it as example.com/gpu"), true)
	kubelet.Remove("app")
	n.awaitDevices(2)
}
