package source

import (
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/label"
)

const coral = "coral-tpu coral-usb npu scanned"

func TestReenumerationKeepsTheDevicesLabels(t *testing.T) {
	n := newNode(t, coldCoral, sysfstest.USB("3-1", "18d1", "9302"))
	deviceLabels := func() map[string]string {
		labels := n.file.Read().Labels
		maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, label.USBPrefix) })
		return labels
	}
	n.settle()
	before := deviceLabels()
	n.must(n.Unplug(coldCoral))
	n.after(time.Second)
	meanwhile := deviceLabels()
	n.must(n.Plug(warmCoral))
	n.after(4 * time.Second)
	n.settle()
	if after := deviceLabels(); !maps.Equal(before, meanwhile) || !maps.Equal(before, after) {
		t.Errorf("the labels went from %v through %v to %v", before, meanwhile, after)
	}
}

func TestEachUnpluggedDeviceGetsTheWholeGrace(t *testing.T) {
	n := newNode(t, coldCoral, warmCoral)
	n.settle()
	n.must(n.Unplug(coldCoral))
	n.after(0)
	n.must(n.Unplug(warmCoral))
	n.after(4 * time.Second)
	n.after(4 * time.Second)
	if count := n.file.Read().Labels[label.DevicePrefix+"coral-usb.count"]; count == "" {
		t.Error("the count went before its Device")
	}
	n.expect(coral)
	n.after(time.Second)
	n.expect("scanned")
}

func TestGraceSpansARestart(t *testing.T) {
	n := newNode(t, coldCoral)
	n.settle()
	n.must(n.Unplug(coldCoral))
	n.restart()
	n.after(time.Hour)
	n.expect(coral)
	n.after(5 * time.Second)
	n.expect("scanned")
}

func TestFailedBusKeepsItsLabels(t *testing.T) {
	n := newNode(t, coldCoral, gpu)
	n.settle()
	unblock := n.block("sys/bus/usb/devices")
	n.must(n.Unplug(gpu))
	n.settle()
	n.expect(coral)
	n.expectHealth(n.Ready, false, "scanning the usb bus")

	n.restart()
	n.settle()
	n.expect(coral)

	unblock()
	n.must(n.Unplug(coldCoral))
	n.settle()
	n.expect("scanned")
	n.expectHealth(n.Ready, true, "")
}

func TestUnscannedNodeDoesNotClaimToBeScanned(t *testing.T) {
	n := newNode(t, coldCoral, gpu)
	n.block("sys/bus/usb/devices")
	n.settle()
	n.expect("intel-gpu")
}

func TestBrokenFileHoldsItsDevicesAndNoOthers(t *testing.T) {
	n := newNode(t, widget, gpu)
	n.write("devices/a.yaml", deviceYAML("widget", "1234"))
	n.settle()
	n.write("devices/a.yaml", deviceYAML("widget", "12x4"))
	n.write("devices/b.yaml", deviceYAML("other", "1234"))
	n.settle()
	n.expect("intel-gpu other scanned widget")
	n.expectHealth(n.Ready, true, "a.yaml:4:31: vendor")

	n.restart()
	n.settle()
	n.expect("intel-gpu other scanned widget")
	n.must(n.Unplug(gpu))
	n.settle()
	n.expect("other scanned widget")

	n.must(os.Remove(n.path("devices/a.yaml")))
	n.settle()
	n.expect("other scanned")
}

func TestLastGoodVersionStillFollowsTheHardware(t *testing.T) {
	n := newNode(t)
	n.write("devices/a.yaml", deviceYAML("widget", "1234"))
	n.settle()
	n.write("devices/a.yaml", "kind: [")
	n.must(n.Plug(widget))
	n.settle()
	n.expect("scanned widget")
	n.must(n.Unplug(widget))
	n.settle()
	n.expect("scanned")
}

func TestFailedWriteIsRetriedAndShows(t *testing.T) {
	n := newNode(t, gpu)
	n.expectHealth(n.Ready, false, "first scan")
	n.settle()
	unblock := n.block("features.d/.hwrules")
	n.must(n.Plug(coldCoral))
	if due := n.after(0); due != retryDelay {
		t.Errorf("the retry is due in %s", due)
	}
	n.expect("intel-gpu scanned")
	n.expectHealth(n.Ready, false, "writing the feature file")
	n.expectHealth(n.Live, true, "writing the feature file")
	unblock()
	n.after(retryDelay)
	n.expect("coral-tpu coral-usb intel-gpu npu scanned")
	n.expectHealth(n.Ready, true, "")
}

func TestStalledLoopFailsLiveness(t *testing.T) {
	n := newNode(t)
	n.after(-2 * time.Hour)
	n.expectHealth(n.Live, false, "no scan has finished")
}

func TestACardCountsWithOrWithoutVirtualFunctions(t *testing.T) {
	whole, split := sysfstest.PCI("0000:01:00.0", "8086", "56c0", "0380"), sysfstest.PCI("0000:02:00.0", "8086", "56c0", "0380")
	split.TotalVFs, split.NumVFs = 4, 2
	n := newNode(t, whole, split)
	n.settle()
	labels := n.file.Read().Labels
	if count, census := labels[label.DevicePrefix+"intel-gpu.count"], protocol.ParseCensus(labels[label.WorkingPrefix+"intel-gpu"]); count != "1" || census.Working != 2 {
		t.Errorf("%s match, and the census is %+v", count, census)
	}
}
