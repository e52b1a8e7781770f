package sysfs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTree(t *testing.T, devices ...sysfs.Device) *sysfstest.Tree {
	t.Helper()
	tree, err := sysfstest.New(t.TempDir(), devices...)
	must(t, err)
	return tree
}

func addresses(r sysfs.Result) []string {
	var all []string
	for _, d := range r.Devices {
		all = append(all, d.Address)
	}
	return all
}

func TestScanReadsEveryField(t *testing.T) {
	want := []sysfs.Device{
		{
			Bus: sysfs.PCI, Address: "0000:01:00.0", Vendor: "8086", Product: "56c0", Class: "038000", Driver: "i915",
			SubsystemVendor: "8086", SubsystemProduct: "4905", Modalias: "pci:v00008086", IOMMUGroup: "12", NUMANode: new(0),
			BootVGA: true, TotalVFs: 31, NumVFs: 1,
			Nodes: []sysfs.Node{{Subsystem: "drm", Path: "/dev/dri/card0"}, {Subsystem: "drm", Path: "/dev/dri/renderD128"}},
		},
		{Bus: sysfs.PCI, Address: "0000:01:00.1", Vendor: "8086", Product: "56c0", Class: "038000", PhysFn: "0000:01:00.0"},
		{Bus: sysfs.Platform, Address: "fdab0000.npu", Driver: "rocket", Compatible: []string{"vendor,new", "vendor,old"}},
		// The stick's nodes are below the hub's directory, and are not the hub's.
		{
			Bus: sysfs.USB, Address: "1-1", Vendor: "0bda", Product: "5411", Class: "09",
			Nodes: []sysfs.Node{{Subsystem: "usb", Path: "/dev/bus/usb/001/002", Own: true}},
		},
		{
			Bus: sysfs.USB, Address: "1-1.2", Vendor: "1cf1", Product: "0030", Class: "02", Driver: "usb",
			Manufacturer: "dresden elektronik", ProductName: "Con\nBee=\x1b[2J", Serial: "DE1",
			Interfaces: []sysfs.Interface{{Class: "02", Name: "control", Driver: "cdc_acm", Modalias: "usb:v1CF1"}, {Number: 1, Class: "0a"}},
			Nodes: []sysfs.Node{
				{Subsystem: "usb", Path: "/dev/bus/usb/001/003", Own: true, Number: sysfs.Number{Major: 189, Minor: 2}},
				{Subsystem: "tty", Path: "/dev/ttyACM0", Interface: new(1), Number: sysfs.Number{Major: 166}},
			},
		},
		sysfstest.Dev("misc", "/dev/net/tun", 10, 200),
	}
	got := sysfs.Scan(newTree(t, want...).Root, "/dev/net/*")
	must(t, got.Err())
	if diff := cmp.Diff(want, got.Devices, cmpopts.IgnoreFields(sysfs.Device{}, "Path")); diff != "" {
		t.Error(diff)
	}
}

func TestDamageCostsOnlyWhatIsDamaged(t *testing.T) {
	for name, tt := range map[string]struct {
		remove, replace string
		want            []string
		failed          sysfs.Bus
	}{
		"missing bus":        {remove: "bus/usb", want: []string{"0000:01:00.0", "0000:02:00.0"}},
		"unreadable bus":     {replace: "bus/pci/devices", want: []string{"1-1"}, failed: sysfs.PCI},
		"dangling link":      {remove: "devices/pci0000:00/0000:01:00.0", want: []string{"0000:02:00.0", "1-1"}},
		"missing vendor":     {remove: "devices/pci0000:00/0000:02:00.0/vendor", want: []string{"0000:01:00.0", "1-1"}},
		"missing class":      {remove: "devices/pci0000:00/0000:02:00.0/class", want: []string{"0000:01:00.0", "0000:02:00.0", "1-1"}},
		"vanished interface": {remove: "devices/usb/1-1/1-1:1.0", want: []string{"0000:01:00.0", "0000:02:00.0", "1-1"}},
	} {
		t.Run(name, func(t *testing.T) {
			root := newTree(t, sysfstest.PCI("0000:01:00.0", "1ac1", "089a", "00"), sysfstest.PCI("0000:02:00.0", "10de", "2330", "0302"),
				sysfstest.USB("1-1", "1a6e", "089a"), sysfstest.Platform("pcspkr")).Root
			must(t, os.RemoveAll(filepath.Join(root, tt.remove+tt.replace)))
			if tt.replace != "" {
				must(t, os.WriteFile(filepath.Join(root, tt.replace), nil, 0o644))
			}
			got := sysfs.Scan(root)
			if diff := cmp.Diff(tt.want, addresses(got)); diff != "" {
				t.Error(diff)
			}
			for _, bus := range sysfs.Buses {
				if (got.Errors[bus] != nil) != (bus == tt.failed) {
					t.Errorf("error of %s = %v", bus, got.Errors[bus])
				}
			}
		})
	}
}

func TestUnmountedSysfsIsNotAnEmptyMachine(t *testing.T) {
	if got := sysfs.Scan(t.TempDir()); len(got.Errors) != len(sysfs.Buses) {
		t.Errorf("errors = %v, want one for each bus", got.Errors)
	}
}

func TestDevicesVanishingMidScan(t *testing.T) {
	tree := newTree(t, sysfstest.USB("2-1", "1cf1", "0030"))
	done := make(chan error)
	go func() {
		var err error
		for i := 0; i < 100 && err == nil; i++ {
			err = tree.Plug(sysfstest.USB(fmt.Sprintf("1-%d", i%3), "1a6e", "089a"))
		}
		done <- err
	}()
	for {
		got := sysfs.Scan(tree.Root)
		if all := addresses(got); got.Err() != nil || all[len(all)-1] != "2-1" {
			t.Errorf("scanned %v, %v", all, got.Err())
		}
		select {
		case err := <-done:
			must(t, err)
			return
		default:
		}
	}
}
