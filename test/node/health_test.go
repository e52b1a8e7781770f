package node_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/install"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

const (
	pciDevices   = "/sys/bus/pci/devices/"
	diskResource = "hwrules.io/zeros"
	// testSwitch is a file of the host that makes the test fail.
	testSwitch = "/run/lab/broken"
)

// zerosRule takes the value of via. A reset leaves d3cold_allowed as it is, so that stands for a fault which no reset mends.
const zerosRule = `apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: zeros}
spec:
  match: [{pci: {vendor: 1af4, product: 1042}}]
  health:
    - {name: pcie, attribute: aer_dev_nonfatal, line: TOTAL_ERR_NONFATAL, rises: true}
    - {name: lasting, attribute: d3cold_allowed, equals: "0"}
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: zeros}
spec:
  expose: {device: zeros, via: %s}
  rollout: {force: true, timeout: 3m}
%s`

const zerosTest = `  test:
    spec:
      volumes: [{name: lab, hostPath: {path: /run/lab, type: DirectoryOrCreate}}]
      containers:
        - name: read
          image: ` + guest.BusyboxImage + `
          volumeMounts: [{name: lab, mountPath: /run/lab}]
          command:
            - sh
            - -ec
            - |
              if [ -e ` + testSwitch + ` ]; then echo the sum is wrong; exit 3; fi
              for disk in /dev/vd?; do dd if=$disk of=/dev/null count=1; echo $disk >>/run/lab/tested; done
`

func onHealthGuest(t *testing.T) node {
	t.Helper()
	if chosen, _ := guest.Chosen(); chosen != guest.Health {
		t.Skip("make test-health runs it")
	}
	return alone(t)
}

// awaitChecks waits until the source has a Device, which takes the kubelet up to a minute.
func (n node) awaitChecks(device string) {
	n.t.Helper()
	n.awaitLabel(label.DevicePrefix+device, "true")
}

// reset asks for one, and returns how it has ended.
func (n node) reset(address string) state.Status {
	n.t.Helper()
	n.set("annotations", label.ResetAnnotation, address)
	n.await(func() error {
		if value := n.object().Annotations[label.ResetAnnotation]; value != "" {
			return fmt.Errorf("the reset is at %+v", n.progress().Reset)
		}
		return n.undisturbed()
	})
	return n.progress().Reset.Status
}

func (n node) expectResetToFail(address string, words ...string) {
	n.t.Helper()
	if got := n.reset(address); got.Reason != state.ResetFailed || !hasAll(got.Message, words...) {
		n.t.Errorf("the reset of %s has ended with %+v, want a failure with %q", address, got, words)
	}
}

func (n node) awaitNodeEvent(reason string, words ...string) {
	n.t.Helper()
	n.await(func() error {
		events, err := n.Client.CoreV1().Events("").List(context.Background(), metav1.ListOptions{FieldSelector: "involvedObject.kind=Node,reason=" + reason})
		if err == nil && !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return hasAll(e.Message, words...) }) {
			return fmt.Errorf("none of the node's %d %s Events says %q", len(events.Items), reason, words)
		}
		return err
	})
}

// diskOf returns the node in /dev of a disk on virtio.
func (n node) diskOf(address string) string {
	return "/dev/" + n.exec("sh", "-c", "ls "+pciDevices+address+"/virtio*/block")
}

func TestHealthAFaultyDeviceIsWithdrawnAndReset(t *testing.T) {
	n := onHealthGuest(t)
	n.addRule("zeros", fmt.Sprintf(zerosRule, "DevicePlugin", zerosTest))
	n.awaitChecks("zeros")
	n.awaitAllocatable(diskResource, 2)
	n.awaitStatus("zeros", "its test has not run here")
	user, neighbour := n.restrictedPod(guest.BusyboxImage, diskResource), n.restrictedPod(guest.BusyboxImage, diskResource)
	if _, err := n.inPod(user, "test", "-b", n.diskOf(guest.AERDisk1)); err != nil {
		user, neighbour = neighbour, user
	}
	expectNeighbourRuns := func(n node) {
		n.awaitRun(neighbour, 0)
		_, err := n.inPod(neighbour, "dd", "if="+n.diskOf(guest.AERDisk2), "of=/dev/null", "count=1")
		lab.Check(n.t, err)
	}

	n.step("an injected error makes it Faulty", func(n node) {
		lab.Check(n.t, n.InjectPCIeError(guest.AERDisk1))
		n.awaitAllocatable(diskResource, 1)
		n.awaitLabel(label.FaultyPrefix+"zeros", "1")
		n.awaitListed(listed{Address: guest.AERDisk1, Health: "Faulty", Resources: []string{diskResource}, Pods: []string{nameOf(user)}})
		n.awaitNodeEvent("DeviceFaulty", guest.AERDisk1, "aer_dev_nonfatal has risen", label.ResetAnnotation+"="+guest.AERDisk1)
		n.awaitNodeEvent("DeviceSuspect", guest.AERDisk1, "PCIe error")
		_ = n.awaitUser(user, "DeviceFaulty")
	})
	n.step("the fault outlasts the source", func(n node) {
		history := n.record()
		n.kubectl("rollout", "restart", "-n", install.Namespace, "daemonset/nfd-worker")
		n.kubectl("rollout", "status", "-n", install.Namespace, "daemonset/nfd-worker", "--timeout=5m")
		time.Sleep(15 * time.Second)
		n.expect("whether the label ever went", history().ever(lacks(label.FaultyPrefix+"zeros")), false)
	})
	n.step("a reset that cannot be done takes no slot", func(n node) {
		history := n.record()
		n.expectResetToFail("0000:77:00.0", "has no device at", guest.AERDisk1)
		n.expectResetToFail("0000:00:0a.0", "would reach the devices behind it")
		n.expectResetToFail("0000:00:02.0", "the node itself uses it")
		n.expect("whether the node was tainted", history().ever(draining), false)
	})
	n.step("a reset evicts its user alone, tests it and offers it again", func(n node) {
		history, rulePod := n.record(), n.awaitPod("zeros")
		n.expect("the reset's end", n.reset(guest.AERDisk1).Reason, state.Verified)
		n.expect("whether the node was tainted", history().ever(draining), true)
		n.expect("the pods that are left", len(n.pods(restrictedNamespace, "")), 1)
		n.expect("what the test has read", n.exec("cat", "/run/lab/tested"), n.diskOf(guest.AERDisk1))
		n.expect("the rule's pod", n.awaitPod("zeros").UID, rulePod.UID)
		expectNeighbourRuns(n)
		n.awaitLabel(label.FaultyPrefix+"zeros", "")
		_, err := n.inPod(n.restrictedPod(guest.BusyboxImage, diskResource), "dd", "if="+n.diskOf(guest.AERDisk1), "of=/dev/null", "count=1")
		lab.Check(n.t, err)
	})
	n.step("a device whose test fails stays out", func(n node) {
		n.write(testSwitch, "")
		n.expectResetToFail(guest.AERDisk1, "status 3: the sum is wrong", "stays out until another reset passes")
		n.awaitAllocatable(diskResource, 1)
		n.exec("rm", testSwitch)
	})
	n.step("a device that the reset does not help stays out", func(n node) {
		n.write(pciDevices+guest.AERDisk1+"/d3cold_allowed", "0")
		n.awaitStatus("it fails the check lasting")
		n.expectResetToFail(guest.AERDisk1, "has not helped", "check lasting", "stays out until it has passed")
		n.awaitAllocatable(diskResource, 1)
		expectNeighbourRuns(n)
		n.write(pciDevices+guest.AERDisk1+"/d3cold_allowed", "1")
		n.awaitAllocatable(diskResource, 2)
	})
	n.step("through DRA it leaves its slice", func(n node) {
		n.set("labels", label.CDI, "true")
		n.writeRule("zeros", fmt.Sprintf(zerosRule, "DRA", ""))
		awaitDevices := func(want int) {
			n.await(func() error {
				if all := n.resourceSlices(); len(all) != 1 || len(all[0].Spec.Devices) != want {
					return fmt.Errorf("the slices are %v, want one with %d devices", all, want)
				}
				return n.undisturbed()
			})
		}
		awaitDevices(2)
		lab.Check(n.t, n.InjectPCIeError(guest.AERDisk2))
		awaitDevices(1)
		n.expect("the reset's end", n.reset(guest.AERDisk2).Reason, state.Verified)
		awaitDevices(2)
	})
}

// The check on a card that sleeps would fail, were it read.
const innocents = `apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: innocent}
spec:
  match: [{pci: {vendor: 1b36, product: "0010"}}, {pci: {vendor: 8086, product: 10d3}}, {usb: {vendor: 1209, product: 000e}}]
  health: [{name: awake, attribute: power_state, equals: D3hot}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: innocent}
spec:
  when: hasDevice('innocent')
  driver: {modules: [{name: vfio-pci}]}
  rollout: {resources: [example.com/innocent]}
`

func TestHealthAHealthyDeviceIsNeverCalledFaulty(t *testing.T) {
	n := onHealthGuest(t)
	history, card := n.record(), pciDevices+guest.NIC2
	stick, _ := n.plug(guest.USB{Vendor: "1209", Product: "000e", NoTTY: true})
	n.addRule("innocent", innocents)
	n.awaitReady("innocent")

	n.exec("modprobe", "nvme")
	n.await(func() error { return n.WriteFile(t.Context(), diskDir+"/sriov_numvfs", "2") })
	t.Cleanup(func() { n.write(diskDir+"/sriov_numvfs", "0") })
	n.expect("what a virtual function reads", n.exec("xxd", "-p", "-l4", diskDir+"/virtfn0/config"), "ffffffff")

	// vfio-pci puts a card to sleep while no VM has it.
	bind := `echo $1 >$0/driver_override; echo ${0##*/} >$0/driver/unbind; echo ${0##*/} >/sys/bus/pci/drivers_probe`
	n.exec("sh", "-c", bind, card, "vfio-pci")
	t.Cleanup(func() { n.exec("sh", "-c", bind, card, "") })
	n.await(func() error {
		if status := n.exec("cat", card+"/power/runtime_status"); status != "suspended" {
			return fmt.Errorf("the card is %s", status)
		}
		return nil
	})
	awake := n.exec("cat", card+"/power/runtime_active_time")

	for range 6 {
		n.disconnect(stick)
		time.Sleep(time.Second)
		n.connect(stick)
		time.Sleep(time.Second)
	}
	n.awaitNodeEvent("DeviceSuspect", stick.Port, "dropping off")
	n.awaitLabel(label.SuspectPrefix+"innocent", "1")

	// By now the last replug has been published.
	time.Sleep(15 * time.Second)
	version := func() string {
		out, err := n.Kubectl("get", "nodefeature", "-n", install.Namespace, n.Name, "-o", "jsonpath={.metadata.resourceVersion}")
		lab.Check(t, err)
		return out
	}
	before := version()
	time.Sleep(30 * time.Second)
	n.expect("the NodeFeature's version after six more checks", version(), before)
	n.expect("the time that the card has been awake", n.exec("cat", card+"/power/runtime_active_time"), awake)
	n.expect("whether any device was Faulty", history().ever(func(object *corev1.Node) bool {
		return strings.Contains(fmt.Sprint(object.Labels), label.FaultyPrefix)
	}), false)

	n.step("a stick can be reset", func(n node) {
		n.expect("the reset's end", n.reset(stick.Port).Reason, state.Verified)
		n.expect("whether the kernel has reset it", strings.Contains(n.exec("dmesg"), "usb "+stick.Port+": reset"), true)
		n.expectResetToFail(guest.SRIOVDisk, "would reach its virtual functions")
	})
}

// nicsRule takes a parameter, whose edit reloads the driver.
const nicsRule = `apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: nics}
spec:
  match: [{pci: {vendor: 8086, product: 10d3}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: nics}
spec:
  when: hasDevice('nics')
  driver: {modules: [{name: e1000e, parameters: {copybreak: %d}}]}
  test: {spec: {containers: [{name: main, image: ` + guest.BusyboxImage + `, command: [sh, -c, "echo both links train >/dev/termination-log"]}]}}
`

func TestHealthAChangeThatCostsADeviceHasFailed(t *testing.T) {
	n := onHealthGuest(t)
	n.addRule("nics", fmt.Sprintf(nicsRule, 256))
	n.awaitReady("nics")
	n.await(func() error {
		if census := n.object().Labels[label.WorkingPrefix+"nics"]; !strings.HasPrefix(census, "2.2.") {
			return fmt.Errorf("the census is %q", census)
		}
		return n.undisturbed()
	})

	// The next driver will leave this card alone.
	n.write(pciDevices+guest.NIC2+"/driver_override", "none")
	n.writeRule("nics", fmt.Sprintf(nicsRule, 128))
	n.awaitWarning("nics", state.Failed, state.FewerDevices, "2 had a driver before the change and 1 have now", guest.NIC2)
	n.expect("whether the node keeps its slot", draining(n.object()), true)

	n.write(pciDevices+guest.NIC2+"/driver_override", "\n")
	n.writeRule("nics", fmt.Sprintf(nicsRule, 256))
	n.await(n.undisturbed)
	n.expect("the card's driver after the revert", n.driver(guest.NIC2), "e1000e")
	n.awaitStatus("nics", "its test has passed: both links train")
}
