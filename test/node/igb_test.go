package node_test

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

const (
	uplinkDir = "/sys/bus/pci/devices/" + guest.IGB

	// uplinkRule is completed by more fields of its spec.
	uplinkRule = `apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: uplink-function}
spec:
  match: [{pci: {class: 02, virtualFunction: true}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: uplink}
spec:
  when: hasDevice('sriov-nic')
  rollout: {force: true}
`
)

// onPassthrough is alone for a test that only that guest can run.
func onPassthrough(t *testing.T) node {
	t.Helper()
	if chosen, _ := guest.Chosen(); chosen != guest.Passthrough {
		t.Skip("make test-passthrough runs it")
	}
	return alone(t)
}

func TestFunctionsAreMadeOnTheUplink(t *testing.T) {
	n := onPassthrough(t)
	n.expect("the port", n.exec("cat", uplinkDir+"/net/eth0/operstate"), "up")
	n.userPod("tenant")
	n.awaitUserPods("tenant", 1)

	linkChanges := func() string { return n.exec("cat", uplinkDir+"/net/eth0/carrier_changes") }
	history, before := n.record(), linkChanges()
	n.change(func() {
		n.addRule("uplink", uplinkRule+"  sriov: {device: sriov-nic, numVFs: 2}\n")
		n.awaitReady("uplink")
	})
	n.expectOrder(history(), draining, has(label.ReadyPrefix+"uplink"))
	n.expect("the tenant's pods", len(n.pods(userNamespace, "app=tenant")), 0)
	n.expect("whether igb has reset the port, which is the reason for the drain", linkChanges() != before, true)
	n.awaitFunctions("igbvf", "igbvf")

	n.step("after a reboot they are made with no slot", func(n node) {
		history := n.record()
		n.reboot()
		n.awaitFunctions("igbvf", "igbvf")
		n.awaitReady("uplink")
		n.expect("whether the node was drained", history().ever(draining), false)
	})

	n.step("an edit makes more, and offers them on vfio-pci", func(n node) {
		n.change(func() {
			former := n.awaitPod("uplink")
			n.writeRule("uplink", uplinkRule+"  sriov: {device: sriov-nic, numVFs: 3}\n  vfio: {device: uplink-function}\n  expose: {device: uplink-function}\n")
			n.awaitPod("uplink", former)
		})
		n.awaitFunctions("vfio-pci", "vfio-pci", "vfio-pci")
		n.awaitAllocatable("hwrules.io/uplink-function", 3)
		pod := n.restrictedPod(n.launcherImage(), "hwrules.io/uplink-function")
		address := n.addressIn(pod, "PCI_RESOURCE_HWRULES_IO_UPLINK-FUNCTION")
		n.expect("the function's card", path.Base(n.exec("readlink", "/sys/bus/pci/devices/"+address+"/physfn")), guest.IGB)
		n.expectAVMWith(pod, address, "8086:10ca")
	})

	n.change(func() { n.turnOff("uplink") })
	n.awaitFunctions()
	n.expect("the port in the end", n.exec("cat", uplinkDir+"/net/eth0/operstate"), "up")
}

// awaitFunctions waits until the uplink has a virtual function for each driver, and no more.
func (n node) awaitFunctions(drivers ...string) {
	n.t.Helper()
	n.await(func() error {
		got, err := n.Exec(n.t.Context(), "find", uplinkDir+"/", "-maxdepth", "1", "-name", "virtfn*", "-exec", "grep", "-h", "^DRIVER=", "{}/uevent", ";")
		count, _ := n.ReadFile(n.t.Context(), uplinkDir+"/sriov_numvfs")
		if err != nil || count != fmt.Sprint(len(drivers)) || strings.ReplaceAll(got, "DRIVER=", "") != strings.Join(drivers, "\n") {
			return fmt.Errorf("%s functions have %q (%w), and the rule is %+v", count, got, err, n.progress().Rules["uplink"].Status)
		}
		return nil
	})
}
