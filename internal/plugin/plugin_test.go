package plugin

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hwrules/hwrules/internal/host"
	"github.com/hwrules/hwrules/internal/sysfs"
	"github.com/hwrules/hwrules/internal/sysfs/sysfstest"
	"github.com/hwrules/hwrules/pkg/device"
)

func stick(port, serial, tty string) sysfs.Device {
	d := sysfstest.USB(port, "1cf1", "0030")
	d.Serial = serial
	d.Nodes = []sysfs.Node{{Subsystem: "usb", Path: "/dev/bus/usb/001/002", Own: true}}
	if tty != "" {
		d.Nodes = append(d.Nodes, sysfs.Node{Subsystem: "tty", Path: "/dev/" + tty})
	}
	return d
}

func newTree(t *testing.T, devices ...sysfs.Device) *sysfstest.Tree {
	tree, err := sysfstest.New(t.TempDir(), devices...)
	must(t, err)
	return tree
}

func (k *kubelet) run(tree *sysfstest.Tree, expose host.Expose) (stop func()) {
	expose.Device, expose.Shares = "d", max(1, expose.Shares)
	vendor := device.Values{"1cf1"}
	p, err := New(
		host.Spec{Expose: &expose, Devices: map[string]device.Spec{"d": {Match: []device.Match{
			{USB: &device.USB{Vendor: vendor}}, {PCI: &device.PCI{Vendor: vendor}},
		}}}},
		Options{Sys: tree.Root, Dir: k.dir, Rescan: 20 * time.Millisecond, Retry: 20 * time.Millisecond},
	)
	must(k.t, err)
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

func TestUnitsFollowHotplugUnderTheSameID(t *testing.T) {
	a := stick("1-1", "A", "ttyACM0")
	tree, k := newTree(t, a, stick("1-2", "", "ttyACM1")), newKubelet(t)
	k.start()
	k.run(tree, host.Expose{Shares: 2, Path: "/dev/zigbee", Nodes: []string{"tty"}})
	k.await(1, "serial-A-0 Healthy", "serial-A-1 Healthy", "usb-1-2-0 Healthy", "usb-1-2-1 Healthy")
	k.wantAllocation([]string{"serial-A-0", "serial-A-1"}, "/dev/ttyACM0:/dev/zigbee")

	must(t, tree.Unplug(a))
	k.await(1, "serial-A-0 Unhealthy", "serial-A-1 Unhealthy", "usb-1-2-0 Healthy", "usb-1-2-1 Healthy")
	if got, err := k.allocate("serial-A-0"); err == nil {
		t.Errorf("an unplugged device gave %q", got)
	}

	must(t, tree.Plug(stick("1-4", "A", "ttyACM7")))
	k.wantAllocation([]string{"serial-A-1", "usb-1-2-0"}, "/dev/ttyACM7:/dev/zigbee", "/dev/ttyACM1:/dev/ttyACM1")
	k.await(1, "serial-A-0 Healthy", "serial-A-1 Healthy", "usb-1-2-0 Healthy", "usb-1-2-1 Healthy")
}

func TestRegistersWithALateAndARestartedKubelet(t *testing.T) {
	k := newKubelet(t)
	k.run(newTree(t, stick("1-1", "A", "ttyACM0")), host.Expose{})
	time.Sleep(50 * time.Millisecond)
	k.start()
	k.await(1, "serial-A-0 Healthy")
	k.start()
	k.await(2, "serial-A-0 Healthy")
}

func TestOldPodsExitLeavesTheResourceHealthy(t *testing.T) {
	tree, k := newTree(t, stick("1-1", "A", "ttyACM0")), newKubelet(t)
	k.start()
	stopOld := k.run(tree, host.Expose{})
	k.await(1, "serial-A-0 Healthy")
	k.run(tree, host.Expose{Shares: 2})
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
	), host.Expose{Resource: "example.com/my-gpu"})
	k.await(1, "pci-0000:01:00.0-0 Healthy", "pci-0000:02:00.0-0 Healthy", "pci-0000:03:00.0-0 Unhealthy")
	k.wantAllocation([]string{"pci-0000:01:00.0-0", "pci-0000:02:00.0-0"},
		"/dev/vfio/7:/dev/vfio/7", "/dev/vfio/vfio:/dev/vfio/vfio", "/dev/vfio/8:/dev/vfio/8",
		"PCI_RESOURCE_EXAMPLE_COM_MY-GPU=0000:01:00.0,0000:02:00.0")
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if nodes := k.units[0].GetTopology().GetNodes(); len(nodes) != 1 || nodes[0].ID != 1 {
		t.Errorf("NUMA nodes: %v", nodes)
	}
}

func TestTwinsAreToldApartByPort(t *testing.T) {
	a, b := stick("1-1", "0001", "ttyUSB0"), stick("1-2", "0001", "ttyUSB1")
	ids := func(scans ...[]sysfs.Device) string {
		var v inventory
		for _, scan := range scans {
			v = v.update(scan, nil)
		}
		return strings.Join(v.ids(), " ")
	}
	type scan = []sysfs.Device
	if got := ids(scan{a, b}, scan{b}, scan{}, scan{a}); got != "usb-1-1 usb-1-2" {
		t.Errorf("twins from the start: %s", got)
	}
	if got := ids(scan{a}, scan{a, b}, scan{b}, scan{a, b}); got != "serial-0001 usb-1-2" {
		t.Errorf("a later twin: %s", got)
	}
	if got := ids(scan{stick("1-1", strings.Repeat("\xff\n$(x)", 40), "")}); !plainID.MatchString(got) {
		t.Errorf("a hostile serial: %q", got)
	}
}

func TestPickNodes(t *testing.T) {
	const raw, tty = "/dev/bus/usb/001/002", "/dev/ttyACM0"
	for _, c := range []struct {
		tty              string
		subsystems, want []string
	}{
		{"ttyACM0", nil, []string{tty}},
		{"", nil, []string{raw}},
		{"ttyACM0", []string{"usb"}, []string{raw}},
		{"ttyACM0", []string{"tty", "usb"}, []string{tty, raw}},
		{"", []string{"tty"}, nil},
	} {
		if got, _ := pickNodes(stick("1-1", "", c.tty), c.subsystems); !cmp.Equal(c.want, got) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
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
