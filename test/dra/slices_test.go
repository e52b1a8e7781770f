package dra_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/rule"
	"github.com/hwrules/hwrules/test/internal/lab"
)

func attributesOf(d resourcev1.Device) map[string]string {
	values := map[string]string{}
	for name, value := range d.Attributes {
		values[strings.TrimPrefix(string(name), "hwrules.io/")] = ptr.Deref(value.StringValue, fmt.Sprint(ptr.Deref(value.IntValue, -1)))
	}
	return values
}

// expectNoWrites does something, and then lets the driver scan a few times.
func (n *node) expectNoWrites(do func()) {
	n.t.Helper()
	since := time.Now()
	do()
	time.Sleep(2 * time.Second)
	writes, err := n.Writes(n.account.User, since)
	n.check(err)
	for _, write := range writes {
		if !write.DryRun {
			n.t.Errorf("the driver wrote: %s", write)
		}
	}
}

func TestEveryDeviceHasEveryAttributeAndItsStringsStayData(t *testing.T) {
	// The cut falls inside the last character.
	hostile := `"}] $(x) ` + strings.Repeat("é", 40)
	npu := card("0000:01:00.0", 0)
	npu.NUMANode = new(1)
	n := newNode(t, "mixed", rule.Expose{}, npu, stick("1-1", hostile, 0))
	n.start()
	byBus := map[string]map[string]string{}
	for _, d := range n.awaitDevices(2) {
		byBus[attributesOf(d)["bus"]] = attributesOf(d)
	}
	n.expect("the stick", byBus["usb"], map[string]string{
		"bus": "usb", "vendor": vendor, "product": "0030", "class": "02", "address": "1-1", "port": "1-1", "serial": hostile[:63],
		"driver": "cdc_acm", "share": "0", "radio_type": "ember", "_5ghz": "no",
	})
	n.expect("the card", byBus["pci"], map[string]string{
		"bus": "pci", "vendor": vendor, "product": "2864", "class": "120000", "address": "0000:01:00.0", "port": "", "serial": "",
		"driver": "npu", "share": "0", "radio_type": "", "_5ghz": "",
		"resource.kubernetes.io/pciBusID": "0000:01:00.0", "resource.kubernetes.io/pcieRoot": "pci0000:00", "resource.kubernetes.io/numaNode": "1",
	})
}

func TestFiveHundredFunctionsFitAndFollowHotplug(t *testing.T) {
	var cards []sysfs.Device
	for i := range 500 {
		cards = append(cards, card(fmt.Sprintf("0000:%02x:%02x.%d", 1+i/256, i/8%32, i%8), i))
	}
	n := newNode(t, "many", rule.Expose{Shares: 1000}, cards...)
	n.options.Rescan = time.Second / 2
	n.start()
	devices := n.awaitDevices(4 * 500)
	n.expect("the share of the last device that comes before any second share", attributesOf(devices[499])["share"], "0")
	n.expectNoWrites(func() {})

	n.check(n.tree.Unplug(cards[7]))
	for _, d := range n.awaitDevices(4 * 499) {
		if attributesOf(d)["address"] == cards[7].Address {
			t.Fatalf("%s is still published", d.Name)
		}
	}
}

func TestADeviceIsPublishedOnlyWithItsSettings(t *testing.T) {
	const set, unset = "0000:01:00.0", "0000:02:00.0"
	n := newNode(t, "partitioned", rule.Expose{}, card(set, 0), card(unset, 1))
	n.spec = render.ExposeSpec(&revision.Revision{Content: revision.Content{
		Rule: "partitioned", Expose: &rule.Expose{Device: "d", Via: rule.ViaDRA},
		HostActions: revision.HostActions{Settings: []rule.Setting{{Device: "cards", Attribute: "partition", Value: "CPX"}}},
	}}, map[string]device.Spec{"d": n.spec.Devices["d"], "cards": n.spec.Devices["d"]})
	partition := func(address, value string) {
		n.check(n.tree.Write(map[string]string{"bus/pci/devices/" + address + "/partition": value}))
	}
	partition(set, "CPX")
	partition(unset, "SPX")
	n.start()
	n.expect("the published card", attributesOf(n.awaitDevices(1)[0])["address"], set)

	partition(unset, "CPX")
	n.awaitDevices(2)
}

func TestSlicesPassToTheNextPodAndGoWithTheLast(t *testing.T) {
	n := newNode(t, "sticks", rule.Expose{}, stick("1-1", "AB", 0))
	dead := filepath.Join(protocol.RegistryDir(n.options.KubeletRoot), "sticks.hwrules.io-killed-reg.sock")
	n.leaveDeadSocket(dead)

	_, stopOld := n.start()
	n.awaitDevices(1)
	_, err := os.Stat(dead)
	n.expect("whether the dead socket has gone", os.IsNotExist(err), true)

	var stopNew func()
	n.expectNoWrites(func() {
		_, stopNew = n.start()
		stopOld()
	})
	stopNew()
	n.expect("slices at the end", len(n.slices()), 0)
}

func TestATokenWritesOnlyHwrulesSlicesOfItsOwnNode(t *testing.T) {
	n, other := newNode(t, "sticks", rule.Expose{}), newNode(t, "sticks", rule.Expose{}, stick("1-1", "AB", 0))
	other.start()
	other.awaitDevices(1)
	theirs, slices, dryRun := other.slices()[0], n.account.Client.ResourceV1().ResourceSlices(), []string{metav1.DryRunAll}
	create := func(change func(*resourcev1.ResourceSliceSpec)) error {
		slice := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: "forged"}, Spec: *theirs.Spec.DeepCopy()}
		slice.Spec.NodeName, slice.Spec.Pool.Name = &n.name, n.name
		change(&slice.Spec)
		_, err := slices.Create(t.Context(), slice, metav1.CreateOptions{DryRun: dryRun})
		return err
	}
	n.check(create(func(*resourcev1.ResourceSliceSpec) {}))

	for what, try := range map[string]func() error{
		"a slice for another node":  func() error { return create(func(s *resourcev1.ResourceSliceSpec) { s.NodeName = &other.name }) },
		"a slice in another's pool": func() error { return create(func(s *resourcev1.ResourceSliceSpec) { s.Pool.Name = other.name }) },
		"a slice of another driver": func() error { return create(func(s *resourcev1.ResourceSliceSpec) { s.Driver = "example.com" }) },
		"a slice for all nodes": func() error {
			return create(func(s *resourcev1.ResourceSliceSpec) { s.NodeName, s.AllNodes = nil, new(true) })
		},
		"deleting another's slice": func() error { return slices.Delete(t.Context(), theirs.Name, metav1.DeleteOptions{DryRun: dryRun}) },
		"deleting everybody's slice": func() error {
			return slices.DeleteCollection(t.Context(), metav1.DeleteOptions{DryRun: dryRun}, metav1.ListOptions{})
		},
		"emptying another's slice": func() error {
			emptied := theirs.DeepCopy()
			emptied.Spec.Devices = nil
			_, err := slices.Update(t.Context(), emptied, metav1.UpdateOptions{DryRun: dryRun})
			return err
		},
	} {
		// The policy takes a moment to come into force.
		lab.Eventually(t, patience, func() error {
			if err := try(); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "hwrules-own-slices") {
				return fmt.Errorf("%s gave %w", what, err)
			}
			return nil
		})
	}
}
