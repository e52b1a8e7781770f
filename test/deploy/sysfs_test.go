package deploy_test

import (
	"fmt"
	"testing"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// device, on PCI or USB, has no address until it is in a tree.
type device = sysfs.Device

func pci(vendor, product, class string) device {
	return device{Bus: sysfs.PCI, Vendor: vendor, Product: product, Class: class, SubsystemVendor: "0000", SubsystemProduct: "0000"}
}

func usb(vendor, product, manufacturer, name, serial string) device {
	return device{Bus: sysfs.USB, Vendor: vendor, Product: product, Manufacturer: manufacturer, ProductName: name, Serial: serial}
}

func withInterface(class string, d device) device {
	d.Interfaces = []sysfs.Interface{{Class: class}}
	return d
}

var (
	amdGPU    = pci("1002", "744c", "030000")
	amdNPU    = pci("1022", "17f0", "118000")
	coralCard = pci("1ac1", "089a", "0000ff")
	hailo8    = pci("1e60", "2864", "0b4000")
	hailo10H  = pci("1e60", "45c4", "0b4000")
	intelGPU  = pci("8086", "56a0", "030000")
	intelHDA  = pci("8086", "51c8", "040300")
	intelNPU  = pci("8086", "7d1d", "120000")
	nvidiaGPU = pci("10de", "2330", "030200")
	rbln      = pci("1eff", "1220", "120000")

	apcUPS      = usb("051d", "0002", "American Power Conversion", "Back-UPS", "1")
	conbeeII    = usb("1cf1", "0030", "dresden elektronik ingenieurtechnik GmbH", "ConBee II", "DE2400001")
	conbeeIII   = usb("0403", "6015", "dresden elektronik", "ConBee III", "DE03100001")
	coralStick  = usb("1a6e", "089a", "", "", "")
	ftdiBridge  = usb("0403", "6015", "FTDI", "FT230X Basic UART", "1")
	rtlSDR      = usb("0bda", "2838", "Realtek", "RTL2838UHIDIR", "1")
	zigbeeStick = usb("303a", "831a", "Nabu Casa", "ZBT-2", "1")
	zwaveStick  = usb("0658", "0200", "", "", "")
)

// tree returns the root of a sysfs in which the nth device is at 0000:0n:00.0 or 1-n.
func tree(t *testing.T, devices []device) string {
	t.Helper()
	sys, err := sysfstest.New(t.TempDir())
	lab.Check(t, err)
	for i, d := range devices {
		switch d.Bus {
		case sysfs.PCI:
			d.Address = fmt.Sprintf("0000:%02x:00.0", i+1)
		case sysfs.USB:
			d.Address = fmt.Sprintf("1-%d", i+1)
		}
		lab.Check(t, sys.Plug(d))
	}
	return sys.Root
}
