package hwids

import "slices"

// USBID is a vendor's id and a product's.
type USBID struct{ Vendor, Product string }

// FirmwareLoader is a kind of USB device that leaves the bus when a program loads its firmware, and comes back with other ids.
type FirmwareLoader struct {
	Name string
	// Before has one item for each model or boot loader.
	Before []USBID
	After  USBID
}

// FirmwareLoaders are those that the catalog has.
var FirmwareLoaders = []FirmwareLoader{
	{"a USB Coral", []USBID{{"1a6e", "089a"}}, USBID{"18d1", "9302"}},
	{"a Movidius", []USBID{{"03e7", "2485"}, {"03e7", "2150"}, {"03e7", "f63c"}}, USBID{"03e7", "f63b"}},
}

// IDs returns all that the kind has.
func (l FirmwareLoader) IDs() []USBID { return append(slices.Clone(l.Before), l.After) }
