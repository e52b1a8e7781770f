//go:build libusb

package libusb

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/gousb"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

func TestDescribeSpellsAsSysfsDoes(t *testing.T) {
	config := func(class gousb.Class) gousb.ConfigDesc {
		return gousb.ConfigDesc{Interfaces: []gousb.InterfaceDesc{{AltSettings: []gousb.InterfaceSetting{{Class: class, SubClass: 1, Protocol: 0x1b}, {Class: 0xff}}}}}
	}
	desc := &gousb.DeviceDesc{
		Bus: 3, Path: []int{1, 12}, Vendor: 0x1cf1, Product: 0x30, Class: 2, SubClass: 2,
		Configs: map[int]gousb.ConfigDesc{1: config(0x0a), 2: config(0x03)},
	}
	want := sysfs.Device{
		Bus: sysfs.USB, Address: "3-1.12", Vendor: "1cf1", Product: "0030", Class: "02", Subclass: "02", Protocol: "00",
		Interfaces: []sysfs.Interface{{Class: "0a", Subclass: "01", Protocol: "1b"}},
	}
	if diff := cmp.Diff(want, describe(desc, firstConfig(desc))); diff != "" {
		t.Error(diff)
	}
	if got := address(&gousb.DeviceDesc{Bus: 2}); got != "usb2" {
		t.Errorf("a root hub is at %q", got)
	}
}
