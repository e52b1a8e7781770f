package node_test

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

// cardsRule takes the value of via.
const cardsRule = `apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: cards}
spec:
  match: [{pci: {vendor: 8086, product: 10d3}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: cards}
spec:
  when: hasDevice('cards')
  vfio: {device: cards}
  expose: {device: cards, nodes: [vfio], via: %s}
`

const cardsClaim = `{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: card}, spec: {devices: {requests: [{name: card, exactly: {
  deviceClassName: cards.hwrules.io,
  selectors: [{cel: {expression: 'device.attributes["resource.kubernetes.io"].pciBusID == "` + guest.NIC2 + `"'}}]}}]}}}`

func TestAVMInAPodOpensItsDeviceAndNoOther(t *testing.T) {
	n := onPassthrough(t)
	const variable = "PCI_RESOURCE_HWRULES_IO_CARDS"
	expectOnly := func(n node, pod corev1.Pod, address string) {
		n.expectAVMWith(pod, address, "8086:10d3")
		other := map[string]string{guest.NIC1: guest.NIC2, guest.NIC2: guest.NIC1}[address]
		group := "/dev/vfio/" + path.Base(n.exec("readlink", "/sys/bus/pci/devices/"+other+"/iommu_group"))
		n.exec("test", "-c", group)
		if _, err := n.startVM(pod, other); !hasAll(fmt.Sprint(err), group, "No such file") {
			n.t.Errorf("a VM with the other card: %v", err)
		}
	}
	n.addRule("cards", fmt.Sprintf(cardsRule, "DevicePlugin"))
	n.awaitAllocatable("hwrules.io/cards", 2)

	n.step("from the device plugin", func(n node) {
		pod := n.restrictedPod(n.launcherImage(), "hwrules.io/cards")
		expectOnly(n, pod, n.addressIn(pod, variable))
	})

	n.step("from a claim", func(n node) {
		n.set("labels", label.CDI, "true")
		n.change(func() {
			former := n.awaitPod("cards")
			n.writeRule("cards", fmt.Sprintf(cardsRule, "DRA"))
			n.awaitPod("cards", former)
		})
		lab.Check(n.t, n.Apply(cardsClaim, "-n", restrictedNamespace))
		claiming := newPod(n.launcherImage(), restrictedUser())
		claiming.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "card", ResourceClaimName: new("card")}}
		claiming.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: "card"}}
		pod := n.createPod(restrictedNamespace, claiming)
		n.awaitRun(pod, 0)
		n.expect("the address", n.addressIn(pod, variable), guest.NIC2)
		expectOnly(n, pod, guest.NIC2)
	})
}

var importLauncher sync.Once

func (n node) launcherImage() string {
	n.t.Helper()
	importLauncher.Do(func() { lab.Check(n.t, n.ImportLauncher(context.Background())) })
	return guest.LauncherImage
}

// addressIn reads the variable from which KubeVirt's launcher learns its device.
func (n node) addressIn(pod corev1.Pod, variable string) string {
	n.t.Helper()
	environment, err := n.inPod(pod, "env")
	lab.Check(n.t, err)
	_, rest, _ := strings.Cut(environment, variable+"=")
	address, _, _ := strings.Cut(rest, "\n")
	return address
}

// startVM has QEMU make a paused VM with a host's device, and returns the ids of that VM's PCI devices.
// vfio locks all of a VM's memory, so this one has less than a container may lock by default.
func (n node) startVM(pod corev1.Pod, address string) (ids []string, err error) {
	const requests = `{"execute": "qmp_capabilities"} {"execute": "query-pci"} {"execute": "quit"}`
	out, err := n.inPod(pod, "sh", "-c", `echo "$0" | "$@"`, requests,
		"qemu-system-x86_64", "-S", "-nodefaults", "-display", "none", "-accel", "tcg,tb-size=1", "-machine", "q35", "-m", "2",
		"-qmp", "stdio", "-device", "vfio-pci,rombar=0,host="+address)
	for line := range strings.Lines(out) {
		var answer struct {
			Return []struct {
				Devices []struct{ ID struct{ Vendor, Device int } }
			}
		}
		// The other lines have other forms.
		if json.Unmarshal([]byte(line), &answer) == nil && len(answer.Return) > 0 {
			for _, d := range answer.Return[0].Devices {
				ids = append(ids, fmt.Sprintf("%04x:%04x", d.ID.Vendor, d.ID.Device))
			}
		}
	}
	return ids, err
}

func (n node) expectAVMWith(pod corev1.Pod, address, id string) {
	n.t.Helper()
	if ids, err := n.startVM(pod, address); err != nil || !slices.Contains(ids, id) {
		n.t.Errorf("a VM with %s has the devices %q, want %s among them: %v", address, ids, id, err)
	}
}
