// Package hwids names devices for people, from the machine's pci.ids and usb.ids.
package hwids

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

// Dirs are where distributions keep the lists.
var Dirs = []string{"/usr/share/hwdata", "/usr/share/misc", "/usr/share", "/var/lib/usbutils"}

// Names holds vendors and products.
type Names map[key]string

// key has no product for a vendor's own name.
type key struct {
	bus             sysfs.Bus
	vendor, product string
}

// Load reads the first list that it finds for each bus. Names are optional, so finding none is no error.
func Load(dirs []string) Names {
	names := Names{}
	for _, bus := range []sysfs.Bus{sysfs.PCI, sysfs.USB} {
		for _, dir := range dirs {
			if data, err := os.ReadFile(filepath.Join(dir, string(bus)+".ids")); err == nil {
				names.parse(bus, string(data))
				break
			}
		}
	}
	return names
}

// parse reads "vendor  name" lines, each followed by its products, indented by one tab.
func (n Names) parse(bus sysfs.Bus, list string) {
	var vendor string
	for line := range strings.Lines(list) {
		id, name, ok := strings.Cut(strings.TrimSpace(line), "  ")
		switch {
		case !ok || line[0] == '#' || strings.HasPrefix(line, "\t\t"):
		case line[0] == '\t':
			n[key{bus, vendor, id}] = name
		default:
			// Later sections, such as "C 03", get a vendor that no device has.
			vendor = id
			n[key{bus, vendor, ""}] = name
		}
	}
}

// Of returns a device's name. It prefers a USB device's own strings, which tell apart sticks that share a serial bridge's id.
func (n Names) Of(d sysfs.Device) string {
	if d.Bus == sysfs.Platform {
		return strings.Join(d.Compatible, " ")
	}
	vendor := cmp.Or(d.Manufacturer, n[key{d.Bus, d.Vendor, ""}])
	product := cmp.Or(d.ProductName, n[key{d.Bus, d.Vendor, d.Product}])
	if strings.HasPrefix(product, vendor) {
		return product
	}
	return strings.TrimSpace(vendor + " " + product)
}
