package expose

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/rules"
)

// machine is a sysfs tree, with one resource's plugin reduced to its decisions.
type machine struct {
	t         *testing.T
	tree      *sysfstest.Tree
	resource  *Resource
	others    []*Resource
	inventory Inventory
	memory    Memory
	holdings  []Holding
	now       time.Time
}

// newMachine knows the shipped Devices, and a Device "any" for whatever has the vendor 1209.
func newMachine(t *testing.T, block protocol.Expose, devices ...sysfs.Device) *machine {
	t.Helper()
	block.Device = cmp.Or(block.Device, "any")
	block.Resource, block.Shares = cmp.Or(block.Resource, "hwrules.io/"+block.Device), max(1, block.Shares)
	vendor := device.Values{"1209"}
	spec := protocol.Spec{Rule: "rule", Expose: &block, Devices: map[string]device.Spec{
		"any": {Match: []device.Match{{USB: &device.USB{Vendor: vendor}}, {PCI: &device.PCI{Vendor: vendor}}}},
	}}
	for _, d := range rules.Devices() {
		spec.Devices[d.Metadata.Name] = d.Spec
	}
	resource, err := New(spec)
	must(t, err)
	tree, err := sysfstest.New(t.TempDir())
	must(t, err)
	m := &machine{t: t, tree: tree, resource: resource, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	m.plug(devices...)
	return m
}

func (m *machine) plug(devices ...sysfs.Device) {
	m.t.Helper()
	must(m.t, m.tree.Plug(devices...))
	m.rescan()
}

func (m *machine) unplug(devices ...sysfs.Device) {
	m.t.Helper()
	must(m.t, m.tree.Unplug(devices...))
	m.rescan()
}

func (m *machine) rescan() {
	m.t.Helper()
	found, err := m.resource.Scan(&sysfs.Scanner{Root: m.tree.Root}, "node-1", m.others...)
	must(m.t, err)
	found.Now, found.Holdings = m.now, Holdings{All: m.holdings, Current: true}
	m.inventory = m.resource.Inventory(found, m.memory)
	m.memory.Own, m.memory.Seniority = m.resource.Record(m.inventory), m.inventory.Seniority
}

func node(subsystem, path string, major, minor uint32) sysfs.Node {
	return sysfs.Node{Subsystem: subsystem, Path: path, Number: sysfs.Number{Major: major, Minor: minor}}
}

func acm(minor uint32) sysfs.Node { return node("tty", fmt.Sprint("/dev/ttyACM", minor), 166, minor) }

// usb returns a device in a port of a bus, with the device number that the kernel gave it.
func usb(bus, port, number uint32, vendor, product string, nodes ...sysfs.Node) sysfs.Device {
	d := sysfstest.USB(fmt.Sprintf("%d-%d", bus, port), vendor, product)
	own := node("usb", fmt.Sprintf("/dev/bus/usb/%03d/%03d", bus, number), 189, (bus-1)*128+number-1)
	own.Own = true
	d.Nodes = append([]sysfs.Node{own}, nodes...)
	return d
}

func stick(port, number uint32, serial string, nodes ...sysfs.Node) sysfs.Device {
	d := usb(1, port, number, "1209", "0001", nodes...)
	d.Serial = serial
	return d
}

func card(address, vendor string, nodes ...sysfs.Node) sysfs.Device {
	d := sysfstest.PCI(address, vendor, "aaaa", "0300")
	d.Nodes = nodes
	return d
}

func expect(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := gocmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
