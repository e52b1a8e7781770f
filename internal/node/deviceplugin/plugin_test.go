package deviceplugin

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/node/expose/tracker"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/device"
)

func stick(port, serial string, ttys ...uint32) sysfs.Device {
	d := sysfstest.USB(port, "1cf1", "0030")
	d.Serial = serial
	d.Nodes = []sysfs.Node{{Subsystem: "usb", Path: "/dev/bus/usb/001/002", Own: true}}
	for _, minor := range ttys {
		d.Nodes = append(d.Nodes, sysfs.Node{Subsystem: "tty", Path: fmt.Sprint("/dev/ttyACM", minor), Number: sysfs.Number{Major: 166, Minor: minor}})
	}
	return d
}

func newTree(t *testing.T, devices ...sysfs.Device) *sysfstest.Tree {
	tree, err := sysfstest.New(t.TempDir(), devices...)
	must(t, err)
	return tree
}

func (k *kubelet) run(tree *sysfstest.Tree, expose protocol.Expose, settings ...protocol.Setting) (stop func()) {
	expose.Device, expose.Shares = "d", max(1, expose.Shares)
	if expose.Resource == "" {
		expose.Resource = "hwrules.io/d"
	}
	vendor := device.Values{"1cf1"}
	devices, err := tracker.New(
		protocol.Spec{Expose: &expose, State: protocol.State{Settings: settings}, Devices: map[string]device.Spec{"d": {Match: []device.Match{
			{USB: &device.USB{Vendor: vendor}}, {PCI: &device.PCI{Vendor: vendor}},
		}}}},
		tracker.Options{Sys: tree.Root, Dev: k.dev, Rescan: 20 * time.Millisecond, ScanTimeout: time.Second},
	)
	must(k.t, err)
	p := Plugin{Devices: devices, Dir: k.dir, Retry: 20 * time.Millisecond}
	ctx, cancel := context.WithCancel(k.t.Context())
	var group sync.WaitGroup
	group.Go(func() { p.Run(ctx) })
	k.t.Cleanup(group.Wait)
	return func() { cancel(); group.Wait() }
}

func (k *kubelet) wantAllocation(units []string, want ...string) {
	k.t.Helper()
	got, err := k.allocate(units...)
	if diff := cmp.Diff(want, got); diff != "" {
		k.t.Errorf("allocating %q: %v (-want +got):\n%s", units, err, diff)
	}
}

// wantNodes checks the names of the files that fit a pattern below the host's /dev/hwrules.
func (k *kubelet) wantNodes(pattern string, want ...string) {
	k.t.Helper()
	got, err := filepath.Glob(filepath.Join(k.dev.Path, pattern))
	must(k.t, err)
	for i := range got {
		got[i] = filepath.Base(got[i])
	}
	if diff := cmp.Diff(want, got); diff != "" {
		k.t.Errorf("%s (-want +got):\n%s", pattern, diff)
	}
}

func TestUnitsFollowHotplugUnderTheSameID(t *testing.T) {
	a := stick("1-1", "A", 0)
	tree, k := newTree(t, a, stick("1-2", "", 1)), newKubelet(t)
	k.start()
	k.run(tree, protocol.Expose{Shares: 2, Path: "/dev/zigbee", Nodes: []string{"tty"}})
	k.await(1, "serial-A-0 Healthy", "serial-A-1 Healthy", "usb-1-2-0 Healthy", "usb-1-2-1 Healthy")
	k.wantAllocation([]string{"serial-A-0", "serial-A-1"}, "serial-A/main:/dev/zigbee", "serial-A/others:/dev")

	must(t, tree.Unplug(a))
	k.await(1, "serial-A-0 Unhealthy", "serial-A-1 Unhealthy", "usb-1-2-0 Healthy", "usb-1-2-1 Healthy")
	if got, err := k.allocate("serial-A-0"); err == nil {
		t.Errorf("an unplugged device gave %q", got)
	}

	must(t, tree.Plug(stick("1-4", "A", 7)))
	k.wantAllocation([]string{"serial-A-1", "usb-1-2-0"}, "serial-A/main:/dev/zigbee", "serial-A/others:/dev", "usb-1-2/all:/dev")
	k.wantNodes("hwrules.io/d/serial-A/all/*", "ttyACM7")
	k.await(1, "serial-A-0 Healthy", "serial-A-1 Healthy", "usb-1-2-0 Healthy", "usb-1-2-1 Healthy")
}

func TestAReplugIsNotOfferedBeforeItHasItsSettings(t *testing.T) {
	a := stick("1-1", "A", 0)
	tree, k := newTree(t, a, stick("1-10", "B", 1)), newKubelet(t)
	setControl := func(port, value string) {
		must(t, tree.Write(map[string]string{"bus/usb/devices/" + port + "/power/control": value + "\n"}))
	}
	setControl("1-1", "on")
	setControl("1-10", "on")
	k.start()
	k.run(tree, protocol.Expose{Nodes: []string{"tty"}}, protocol.Setting{Device: "d", Attribute: "power/control", Value: "on"})
	k.await(1, "serial-A-0 Healthy", "serial-B-0 Healthy")

	must(t, tree.Plug(a))
	setControl("1-1", "auto")
	if _, err := k.allocate("serial-A-0"); !strings.Contains(fmt.Sprint(err), `power/control of 1-1 is "auto", not "on"`) {
		t.Errorf("a kubelet with an old list of units got the error %v", err)
	}
	k.await(1, "serial-A-0 Unhealthy", "serial-B-0 Healthy")

	setControl("1-1", "on")
	k.await(1, "serial-A-0 Healthy", "serial-B-0 Healthy")
}

func TestRegistersWithALateAndARestartedKubelet(t *testing.T) {
	k := newKubelet(t)
	k.run(newTree(t, stick("1-1", "A", 0)), protocol.Expose{})
	time.Sleep(50 * time.Millisecond)
	k.start()
	k.await(1, "serial-A-0 Healthy")
	k.start()
	k.await(2, "serial-A-0 Healthy")
}

func TestOldPodsExitLeavesTheResourceHealthy(t *testing.T) {
	tree, k := newTree(t, stick("1-1", "A", 0)), newKubelet(t)
	k.start()
	stopOld := k.run(tree, protocol.Expose{})
	k.await(1, "serial-A-0 Healthy")
	k.run(tree, protocol.Expose{Shares: 2})
	k.await(2, "serial-A-0 Healthy", "serial-A-1 Healthy")
	stopOld()
	k.await(3, "serial-A-0 Healthy", "serial-A-1 Healthy")
}

func TestVFIOIsOneUnitPerGroup(t *testing.T) {
	function := func(address, driver, group string) sysfs.Device {
		d := sysfstest.PCI(address, "1cf1", "0001", "03")
		d.Driver, d.IOMMUGroup, d.NUMANode = driver, group, new(1)
		return d
	}
	k := newKubelet(t)
	k.start()
	k.run(newTree(t,
		function("0000:01:00.0", "vfio-pci", "7"), function("0000:01:00.1", "vfio-pci", "7"),
		function("0000:02:00.0", "vfio-pci", "8"), function("0000:03:00.0", "nouveau", "9"),
		sysfstest.Dev("misc", "/dev/vfio/vfio", 10, 196), sysfstest.Dev("vfio", "/dev/vfio/7", 243, 0), sysfstest.Dev("vfio", "/dev/vfio/8", 243, 1),
	), protocol.Expose{Resource: "example.com/my-gpu", ForVMs: true})
	k.await(1, "pci-0000:01:00.0-0 Healthy", "pci-0000:02:00.0-0 Healthy", "pci-0000:03:00.0-0 Unhealthy")
	k.wantAllocation([]string{"pci-0000:01:00.0-0", "pci-0000:02:00.0-0"},
		"pci-0000:01:00.0/all:/dev", "pci-0000:02:00.0/all:/dev", "PCI_RESOURCE_EXAMPLE_COM_MY-GPU=0000:01:00.0,0000:02:00.0")
	k.wantNodes("example.com/my-gpu/pci-0000:02:00.0/all/vfio/*", "8", "vfio")
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if nodes := k.units[0].GetTopology().GetNodes(); len(nodes) != 1 || nodes[0].ID != 1 {
		t.Errorf("NUMA nodes: %v", nodes)
	}
}

func TestVFIOWithAVariantDriverOrWithoutAnIOMMU(t *testing.T) {
	for driver, group := range map[string]string{"nvgrace_gpu_vfio_pci": "7", "vfio-pci": "noiommu-7"} {
		function := sysfstest.PCI("0000:01:00.0", "1cf1", "0001", "03")
		function.Driver, function.IOMMUGroup = driver, "7"
		k := newKubelet(t)
		k.start()
		stop := k.run(newTree(t, function, sysfstest.Dev("misc", "/dev/vfio/vfio", 10, 196), sysfstest.Dev("vfio", "/dev/vfio/"+group, 243, 0)), protocol.Expose{Nodes: []string{"vfio"}})
		k.await(1, "pci-0000:01:00.0-0 Healthy")
		k.wantNodes("hwrules.io/d/pci-0000:01:00.0/all/vfio/*", group, "vfio")
		stop()
	}
}

func TestAFollowingContainerGetsReadOnlyMounts(t *testing.T) {
	k := newKubelet(t)
	k.start()
	k.run(newTree(t, stick("1-1", "A", 0)), protocol.Expose{Nodes: []string{"tty"}, Path: "/dev/zigbee/tty", Follow: true})
	k.await(1, "serial-A-0 Healthy")
	k.wantAllocation([]string{"serial-A-0"},
		"serial-A/numbers:serial-A/.numbers", "serial-A/unmounted:/dev", "serial-A/all:serial-A:ro", "serial-A/path:/dev/zigbee:ro")
}

func TestADeviceWithAnUnclearPathIsRefusedWithTheReason(t *testing.T) {
	k := newKubelet(t)
	k.start()
	k.run(newTree(t, stick("1-1", "A", 0, 1)), protocol.Expose{Path: "/dev/zigbee"})
	k.await(1, "serial-A-0 Unhealthy")
	if _, err := k.allocate("serial-A-0"); err == nil || !strings.Contains(err.Error(), "could mean /dev/ttyACM0 or /dev/ttyACM1") {
		t.Errorf("got %v", err)
	}
}

func TestAllocateAnswersWhileAScanIsBlocked(t *testing.T) {
	other := sysfstest.USB("1-2", "0bda", "2838")
	tree, k := newTree(t, stick("1-1", "A", 0), other), newKubelet(t)
	k.start()
	k.run(tree, protocol.Expose{})
	k.await(1, "serial-A-0 Healthy")

	serial, err := tree.Lock(other, "serial")
	must(t, err)
	answer, err := serial.AwaitReader()
	must(t, err)
	k.wantAllocation([]string{"serial-A-0"}, "serial-A/all:/dev")
	must(t, answer("B"))
}

func TestPreferSpreadsOverDevices(t *testing.T) {
	available := []string{"a-1", "b-0", "b-1", "b-2"}
	if diff := cmp.Diff([]string{"b-0", "a-1"}, prefer(available, nil, 2)); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"b-2", "a-1", "b-0"}, prefer(available, []string{"b-2"}, 3)); diff != "" {
		t.Error(diff)
	}
}
