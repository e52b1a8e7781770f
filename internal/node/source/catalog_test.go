package source

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/label"
)

func TestUsersDeviceReplacesAShippedOne(t *testing.T) {
	n := newNode(t, gpu, widget)
	n.cfg.DeviceText = "kind: Rule\n---\n" + deviceYAML("intel-gpu", "ffff") + "---\n" + deviceYAML("widget", "1234")
	n.restart()
	n.settle()
	n.expect("scanned widget")
}

func TestDevicesThatOutgrowTheEnvironmentKeepTheirLabels(t *testing.T) {
	n := newNode(t, widget)
	n.cfg.DeviceText = deviceYAML("widget", "1234")
	n.restart()
	n.settle()
	n.cfg.DeviceText = protocol.DevicesTooLarge
	n.restart()
	n.settle()
	n.expect("scanned widget")
	n.expectHealth(n.Ready, true, "too large for an environment variable")
}

func TestAMountedConfigMapOfLargeDevicesIsReadWhole(t *testing.T) {
	n := newNode(t, widget)
	for key, text := range objects.DevicesData(deviceYAML("widget", "1234") + strings.Repeat("# filler\n", 20_000)) {
		n.write("devices/"+key, text)
	}
	n.settle()
	n.expect("scanned widget")
	n.must(n.Unplug(widget))
	n.settle()
	n.expect("scanned")
}

func TestDifferingDuplicateLeavesTheOneInForce(t *testing.T) {
	n := newNode(t, widget)
	n.write("devices/b.yaml", deviceYAML("widget", "1234"))
	n.settle()
	n.write("devices/a.yaml", deviceYAML("widget", "4321"))
	n.settle()
	n.expect("scanned widget")
	n.expectHealth(n.Ready, true, "Device widget differs between")
	n.must(os.Remove(n.path("devices/b.yaml")))
	n.settle()
	n.expect("scanned")
}

func TestAHugePatternLeavesTheDevicesInForce(t *testing.T) {
	n := newNode(t, widget)
	n.write("devices/a.yaml", deviceYAML("widget", "1234"))
	n.settle()
	n.write("devices/a.yaml", "{apiVersion: hwrules.io/v1alpha1, kind: Device, metadata: {name: huge}, spec: {match: [{usb: {productName: '"+
		strings.Repeat(".{1,999}", 400)+"'}}]}}")
	n.settle()
	n.expect("scanned widget")
	n.expectHealth(n.Ready, true, "in place of a large repeat")
}

func TestDeviceStringsCannotForgeLabels(t *testing.T) {
	stick := sysfstest.USB("1-1", "0403", "6015")
	stick.ProductName = "ConBee III\nexample.com/forged=true\n# +expiry-time=2000-01-01T00:00:00Z\n$(x)\x1b[2J"
	stick.Serial, stick.Manufacturer = stick.ProductName, stick.ProductName
	n := newNode(t, stick)
	n.settle()
	n.expect("conbee conbee-iii scanned zigbee")
}

func TestLegacyRulesInNFDsConfigWorkAgain(t *testing.T) {
	n := newNode(t, widget, sysfstest.PCI("0000:01:00.0", "1ac1", "089a", "0000"))
	// A fragment, as pasted from Helm values.
	n.write("nfd/nfd-worker.conf", `
  usb:
    deviceClassWhitelist: ["ff"]
  custom:
    - name: "my_widget"
      value: "v2"
      matchOn:
        - usbId: {vendor: ["1234"]}
        - cpuId: [AVX]
    - name: "coral-tpu"
      matchOn:
        - pciId: {class: ["0880"], vendor: ["1ac1"]}
    - name: "still NFD's"
      labels: {custom-current: "true"}
      matchFeatures:
        - {feature: usb.device, matchExpressions: {vendor: {op: In, value: ["1234"]}}}
`)
	n.settle()
	// The legacy coral-tpu misses this card, and must not displace the shipped one.
	n.expect("coral-pcie coral-tpu my_widget npu scanned")
	if got := n.file.Read().Labels[label.DevicePrefix+"my_widget"]; got != "v2" {
		t.Errorf("the value is %q", got)
	}
	n.write("nfd/nfd-worker.conf", "sources: [")
	n.settle()
	n.expect("coral-pcie coral-tpu my_widget npu scanned")
	n.write("nfd/nfd-worker.conf", "# nothing\n")
	n.settle()
	n.expect("coral-pcie coral-tpu npu scanned")
}

func TestFaultyLegacyRuleDoesNotCostTheOthers(t *testing.T) {
	n := newNode(t, widget)
	n.write("nfd/nfd-worker.conf", `
sources:
  custom:
    - {name: "not a label", matchOn: [{usbId: {vendor: ["1234"]}}]}
    - {name: widget, matchOn: [{usbId: {vendor: ["1234"]}}]}
`)
	n.settle()
	n.expect("scanned widget")
	n.expectHealth(n.Ready, true, "not a label key")

	// Nor does it keep the label of a device that was removed while the source was down.
	n.must(n.Unplug(widget))
	n.restart()
	n.settle()
	n.expect("scanned")
	n.must(n.Plug(widget))
	n.write("nfd/nfd-worker.conf", "sources: [")
	n.settle()
	n.expect("scanned widget")
}

func TestTheDigestOfDevicesComesOnlyOnceTheLabelsFollowThem(t *testing.T) {
	n := newNode(t, widget)
	expectDigestOf := func(text string) {
		t.Helper()
		if got, want := n.file.Read().Labels[label.ScannedWith], protocol.DevicesDigest([]byte(text)); got != want {
			t.Fatalf("the digest is %q, want %q", got, want)
		}
	}
	matching, mistyped := deviceYAML("widget", "1234"), deviceYAML("widget", "1235")
	n.write("devices/devices.yaml", matching)
	n.settle()
	expectDigestOf(matching)

	n.write("devices/devices.yaml", mistyped)
	n.after(time.Second)
	n.restart()
	n.after(time.Second)
	n.expect("scanned widget")
	expectDigestOf(matching)
	n.settle()
	n.expect("scanned")
	expectDigestOf(mistyped)
}
