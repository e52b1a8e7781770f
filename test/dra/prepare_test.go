package dra_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/dynamic-resource-allocation/api/metadata"
	"k8s.io/dynamic-resource-allocation/deviceattribute"
	"k8s.io/dynamic-resource-allocation/devicemetadata"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/node/dra"
	"github.com/hwrules/hwrules/pkg/rule"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// Claims and the kubelet's checkpoint store these names, so every later release must give the same.
const (
	upper, lower = "serial-ab-c1ed1ae3", "serial-ab-f055b7ab"
	gpu1, gpu2   = "pci-0000-01-00-0-c4a89097", "pci-0000-02-00-0-6585e5c7"
)

func TestAClaimOutlastsItsDriverAndFindsItsDeviceAgain(t *testing.T) {
	first, second := stick("1-1", "AB", 0), stick("1-2", "ab", 1)
	n := newNode(t, "sticks", rule.Expose{Path: "/dev/zigbee"}, first, second)
	k, stop := n.start()
	claim := n.allocate(upper+"-0", lower+"-0")
	names, _ := k.prepare(claim)
	n.expect("CDI devices", ofTheRule(names),
		[]string{"hwrules.io/device=sticks_" + upper + "_path", "hwrules.io/device=sticks_" + lower})
	nodes := map[string]string{"/dev/zigbee": "serial-AB/main", "/dev/ttyACM1": "serial-ab/all/ttyACM1"}
	n.expect("nodes", n.mustResolve(names).Nodes, nodes)

	stop()
	n.expect("nodes while no driver runs", n.mustResolve(names).Nodes, nodes)
	// A reboot takes these two directories.
	n.check(errors.Join(os.RemoveAll(n.options.CDIDir), os.RemoveAll(filepath.Join(n.options.Dev.Path, "hwrules.io"))))
	k, _ = n.start()
	for range 2 {
		again, _ := k.prepare(claim)
		n.expect("CDI devices when prepared again", again, names)
		n.expect("their nodes", n.mustResolve(names).Nodes, nodes)
	}

	n.check(n.tree.Unplug(second))
	_, refusal := k.prepare(claim)
	n.expect("the refusal", refusal, "device "+lower+"-0 cannot be used: it is unplugged, or has no driver; to get another, delete the pod")
	if _, err := n.resolve(names); err == nil {
		t.Error("a container could start without its device")
	}

	// The kubelet does not prepare again for a container that restarts.
	n.check(n.tree.Plug(stick("1-3", "ab", 5)))
	lab.Eventually(t, patience, func() error {
		if c, err := n.resolve(names); err != nil || c.Nodes["/dev/ttyACM5"] != "serial-ab/all/ttyACM5" {
			return errors.Join(err, fmt.Errorf("a container would get %v", c.Nodes))
		}
		return nil
	})
}

func TestAClaimOutlastsTheRemovalOfItsRulesPath(t *testing.T) {
	n := newNode(t, "sticks", rule.Expose{Path: "/dev/zigbee"}, stick("1-1", "AB", 3))
	k, stop := n.start()
	names, _ := k.prepare(n.allocate(upper + "-0"))
	n.expect("nodes", n.mustResolve(names).Numbers, map[string]string{"/dev/zigbee": "c 166:3"})
	stop()

	n.spec.Expose.Path = ""
	k, _ = n.start()
	k.prepare(n.allocate())
	n.expect("nodes without the path", n.mustResolve(names).Numbers, map[string]string{"/dev/ttyACM3": "c 166:3"})
}

func TestEachContainerThatRequestsTheResourceGetsThePath(t *testing.T) {
	n := newNode(t, "sticks", rule.Expose{Path: "/dev/zigbee"}, stick("1-1", "AB", 0), stick("1-2", "ab", 1))
	k, _ := n.start()
	names, _ := k.prepare(n.allocateForContainers(upper+"-0", lower+"-0"))
	n.expect("CDI devices", ofTheRule(names), []string{"hwrules.io/device=sticks_" + upper + "_path", "hwrules.io/device=sticks_" + lower + "_path"})
}

// ofTheRule leaves out the CDI devices that are a claim's own, and hold its variables and metadata.
func ofTheRule(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.Contains(name, "/device=sticks_serial-") })
}

func TestVFIODevicesCarryWhatKubeVirtReads(t *testing.T) {
	function := func(address, group string) sysfs.Device {
		d := sysfstest.PCI(address, vendor, "0001", "030200")
		d.Driver, d.IOMMUGroup = "vfio-pci", group
		return d
	}
	n := newNode(t, "vms", rule.Expose{Resource: "example.com/my-gpu", Nodes: []string{"vfio"}}, function("0000:01:00.0", "7"), function("0000:02:00.0", "8"),
		sysfstest.Dev("misc", "/dev/vfio/vfio", 10, 196), sysfstest.Dev("vfio", "/dev/vfio/7", 243, 0), sysfstest.Dev("vfio", "/dev/vfio/8", 243, 1))
	k, _ := n.start()
	claim := n.allocate(gpu1+"-0", gpu2+"-0")
	names, _ := k.prepare(claim)
	c := n.mustResolve(names)
	n.expect("nodes", slices.Sorted(maps.Keys(c.Nodes)), []string{"/dev/vfio/7", "/dev/vfio/8", "/dev/vfio/vfio"})
	n.expect("variables", slices.Compact(slices.Sorted(slices.Values(c.Env))), []string{
		"EXAMPLE_COM_MY_GPU_ADDRESS=0000:01:00.0,0000:02:00.0",
		"EXAMPLE_COM_MY_GPU_NODES=/dev/vfio/7 /dev/vfio/vfio,/dev/vfio/8 /dev/vfio/vfio",
		"EXAMPLE_COM_MY_GPU_SERIAL=,",
		"PCI_RESOURCE_EXAMPLE_COM_MY-GPU=0000:01:00.0,0000:02:00.0",
	})

	file, err := os.ReadFile(c.Mounts[metadata.ResourceClaimFilePath("vms.hwrules.io", claim.Name, "r")])
	var read metadata.DeviceMetadata
	n.check(errors.Join(err, devicemetadata.DecodeMetadataFromStream(json.NewDecoder(bytes.NewReader(file)), &read)))
	var addresses []string
	for _, d := range read.Requests[0].Devices {
		addresses = append(addresses, *d.Attributes[deviceattribute.StandardDeviceAttributePCIBusID].StringValue)
	}
	n.expect("addresses in the metadata", addresses, []string{"0000:01:00.0", "0000:02:00.0"})

	for range 2 {
		k.unprepare(claim)
		left, err := filepath.Glob(filepath.Join(n.options.CDIDir, "*"))
		n.check(err)
		n.expect("specs afterwards", left, []string{filepath.Join(n.options.CDIDir, "hwrules.io_vms.json")})
	}
}

func TestADriverThatCannotStartSaysWhatToSet(t *testing.T) {
	n := newNode(t, "sticks", rule.Expose{}, stick("1-1", "AB", 0))
	n.options.Patience = 3 * time.Second
	expectFailure := func(says string) {
		t.Helper()
		driver, err := dra.New(n.spec, n.options)
		n.check(err)
		if err := driver.Run(t.Context()); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("it ended with %v, want %q", err, says)
		}
		n.expect("slices", len(n.slices()), 0)
	}
	expectFailure("set the chart's kubeletRootDir")

	powerless, err := n.ServiceAccountOn(t.Context(), n.name, namespace, "default")
	n.check(err)
	n.options.Client = powerless.Client
	expectFailure("set the chart's dra.enabled to true")
}
