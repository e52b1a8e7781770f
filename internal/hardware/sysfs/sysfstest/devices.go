package sysfstest

import "github.com/hwrules/hwrules/internal/hardware/sysfs"

// USB returns a device with one vendor-specific interface, at a port such as 1-1.
func USB(port, vendor, product string) sysfs.Device {
	return sysfs.Device{
		Bus: sysfs.USB, Address: port, Vendor: vendor, Product: product, Class: "00",
		Interfaces: []sysfs.Interface{{Class: "ff"}},
	}
}

// PCI returns a function at an address such as 0000:01:00.0. A short class is padded with zeros.
func PCI(address, vendor, product, class string) sysfs.Device {
	return sysfs.Device{Bus: sysfs.PCI, Address: address, Vendor: vendor, Product: product, Class: (class + "000000")[:6]}
}

// Platform returns a device tree node with a name such as fdab0000.npu.
func Platform(name string, compatible ...string) sysfs.Device {
	return sysfs.Device{Bus: sysfs.Platform, Address: name, Compatible: compatible}
}

// Dev returns a node that is on no bus, such as /dev/net/tun of the subsystem misc.
func Dev(subsystem, path string, major, minor uint32) sysfs.Device {
	node := sysfs.Node{Subsystem: subsystem, Path: path, Own: true, Number: sysfs.Number{Major: major, Minor: minor}}
	return sysfs.Device{Bus: sysfs.Dev, Address: path, Nodes: []sysfs.Node{node}}
}
