package devicedoc

import (
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/pkg/device"
)

// This file warns of mistakes that are common in people's published rules.

// knownProducts maps product ids that get written under vendor to their real vendors.
var knownProducts = map[string][]string{
	"ffff": {"0463"}, "089a": {"1a6e", "1ac1"}, "9302": {"18d1"}, "0030": {"1cf1"}, "0200": {"0658"},
	"0002": {"051d"}, "0501": {"0764"}, "2832": {"0bda"}, "2838": {"0bda"}, "2864": {"1e60"},
	"ea60": {"10c4"}, "7523": {"1a86"}, "55d4": {"1a86"}, "6001": {"0403"}, "6015": {"0403"},
}

var serialBridges = []struct{ vendor, product, chip string }{
	{"10c4", "ea60", "CP210x"}, {"1a86", "7523", "CH340"}, {"1a86", "55d4", "CH9102"},
	{"0403", "6001", "FT232"}, {"0403", "6015", "FT230X"},
}

func (c *checker) commonMistakes(m *device.Match, here fieldPath) {
	switch {
	case m.USB != nil:
		c.productUnderVendor(m.USB.Vendor, m.USB.Product, here.in("usb", "vendor"))
		c.vendorPair(m.USB.Vendor, here.in("usb", "vendor"))
		c.vagueUSB(m, here.in("usb"))
	case m.PCI != nil:
		c.productUnderVendor(m.PCI.Vendor, m.PCI.Product, here.in("pci", "vendor"))
		c.vendorPair(m.PCI.Vendor, here.in("pci", "vendor"))
		c.suspiciousClass(m.PCI, here.in("pci", "class"))
	}
}

func (c *checker) productUnderVendor(vendors, products device.Values, here fieldPath) {
	for i, id := range vendors {
		for _, owner := range knownProducts[id] {
			if slices.Contains(vendors, owner) || slices.Contains(products, owner) {
				c.Warnf(here.in(i).pos(), "%s is a product id of vendor %s, but is listed under vendor; move it to product", id, owner)
			}
		}
	}
}

// vendorPair catches vendor-product, which reads as a range. A real range of vendors is a whole block, such as 0000-ffff.
func (c *checker) vendorPair(vendors device.Values, here fieldPath) {
	for i, value := range vendors {
		if r, err := match.ParseID(value); err == nil && r.Low != r.High && (!strings.HasSuffix(r.Low, "0") || !strings.HasSuffix(r.High, "f")) {
			c.Warnf(here.in(i).pos(), "%s is read as every vendor from %s to %s; if it is one device, move %[3]s to product", value, r.Low, r.High)
		}
	}
}

func (c *checker) vagueUSB(m *device.Match, here fieldPath) {
	u := m.USB
	if len(u.Serial)+len(u.Port)+len(u.Manufacturer)+len(u.ProductName) > 0 {
		return
	}
	for _, b := range serialBridges {
		if slices.Contains(u.Vendor, b.vendor) && slices.Contains(u.Product, b.product) {
			c.Warnf(here.pos(), "%s:%s is the %s serial bridge, which many unrelated devices use; add productName, serial or port", b.vendor, b.product, b.chip)
		}
	}
	if slices.Contains(u.Vendor, "18d1") && len(u.Product) == 0 {
		c.Warnf(here.in("vendor").pos(), "vendor 18d1 alone also matches Android phones; a Coral is 1a6e:089a or 18d1:9302")
	}
}

func (c *checker) suspiciousClass(p *device.PCI, here fieldPath) {
	fitsUnboundCoral := len(p.Class) == 0
	for i, class := range p.Class {
		r, err := match.ParsePCIClass(class)
		fitsUnboundCoral = fitsUnboundCoral || err != nil || r.Contains("0000ff")
		// The PCI-SIG has assigned base classes up to 13, and 40 and ff.
		if err == nil && r.Low == r.High {
			if base := class[:2]; base > "13" && base != "40" && base != "ff" {
				c.Warnf(here.in(i).pos(), "%s is not a PCI class; if it is a product id, move it to product", class)
			}
		}
	}
	if slices.Contains(p.Vendor, "1ac1") && !fitsUnboundCoral {
		c.Warnf(here.pos(), "a Coral has class 0000 until its driver is loaded, so this can miss it; match product 089a and leave out class")
	}
}
