package tracker

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/node/expose/devdir"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/device"
)

func TestALibusbClaimIsRecordedWithoutWaitingForTheNextScan(t *testing.T) {
	ups := sysfstest.USB("1-1", "0764", "0501")
	ups.Interfaces = []sysfs.Interface{{Class: "03"}}
	ups.Nodes = []sysfs.Node{{Subsystem: "usb", Path: "/dev/bus/usb/001/002", Own: true, Number: sysfs.Number{Major: 189, Minor: 1}}}
	tree, err := sysfstest.New(t.TempDir(), ups)
	if err != nil {
		t.Fatal(err)
	}
	spec := protocol.Spec{
		Expose:  &protocol.Expose{Device: "ups", Resource: "hwrules.io/ups", Shares: 1, Nodes: []string{"usb"}, Follow: true},
		Devices: map[string]device.Spec{"ups": {Match: []device.Match{{USB: &device.USB{Vendor: device.Values{"0764"}}}}}},
	}
	dev := devdir.Dir{Path: t.TempDir(), Mknod: func(path string, _ uint32, _ int) error { return os.WriteFile(path, nil, 0o600) }}
	tracker, err := New(spec, Options{Sys: tree.Root, Dev: dev, Rescan: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	inventory, changed := tracker.Current()
	if isNewlyClaimed(inventory.Device("usb-1-1")) {
		t.Error("a device that nobody has claimed would be scanned again and again")
	}
	var running sync.WaitGroup
	running.Go(func() { tracker.Run(t.Context()) })
	t.Cleanup(running.Wait)

	if err := os.Symlink(filepath.Join(tree.Root, "bus/usb/drivers/usbfs"), filepath.Join(tree.Root, "bus/usb/devices/1-1:1.0/driver")); err != nil {
		t.Fatal(err)
	}
	select {
	case <-changed:
	case <-time.After(30 * time.Second):
		t.Fatal("the claim brought no scan")
	}
	inventory, _ = tracker.Current()
	if d := inventory.Device("usb-1-1"); !d.History.Claimed || isNewlyClaimed(d) {
		t.Errorf("the claim is not recorded: %+v", d.History)
	}
}
