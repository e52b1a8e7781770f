package deploy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/hwrules/hwrules/test/internal/lab"
)

// device is a directory in sysfs.
type device struct {
	bus   string
	files map[string]string
}

func pci(vendor, product, class string) device {
	return device{"pci", map[string]string{
		"vendor": "0x" + vendor, "device": "0x" + product, "class": "0x" + class,
		"subsystem_vendor": "0x0000", "subsystem_device": "0x0000",
	}}
}

func usb(vendor, product, manufacturer, name, serial string) device {
	return device{"usb", map[string]string{
		"idVendor": vendor, "idProduct": product, "bDeviceClass": "00",
		"manufacturer": manufacturer, "product": name, "serial": serial,
	}}
}

var (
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
	otherConbee = usb("1cf1", "0030", "dresden elektronik ingenieurtechnik GmbH", "ConBee II", "DE2400002")
	conbeeIII   = usb("0403", "6015", "dresden elektronik", "ConBee III", "DE03100001")
	coralStick  = usb("1a6e", "089a", "", "", "")
	ftdiBridge  = usb("0403", "6015", "FTDI", "FT230X Basic UART", "1")
	rtlSDR      = usb("0bda", "2838", "Realtek", "RTL2838UHIDIR", "1")
	webcam      = device{"usb", map[string]string{"idVendor": "046d", "idProduct": "0825", "bDeviceClass": "0e"}}
)

// sysfs lays the devices out as the kernel does. The nth is at 0000:0n:00.0 or 1-n.
func sysfs(t *testing.T, devices []device) string {
	t.Helper()
	root := t.TempDir()
	for _, bus := range []string{"pci", "usb", "platform"} {
		lab.Check(t, os.MkdirAll(filepath.Join(root, "bus", bus, "devices"), 0o755))
	}
	for i, d := range devices {
		path := fmt.Sprintf("devices/pci0000:00/0000:%02x:00.0", i+1)
		if d.bus == "usb" {
			path = fmt.Sprintf("devices/usb1/1-%d", i+1)
		}
		lab.Check(t, os.MkdirAll(filepath.Join(root, path), 0o755))
		for name, text := range d.files {
			lab.Check(t, os.WriteFile(filepath.Join(root, path, name), []byte(text+"\n"), 0o644))
		}
		lab.Check(t, os.Symlink("../../../"+path, filepath.Join(root, "bus", d.bus, "devices", filepath.Base(path))))
	}
	return root
}
