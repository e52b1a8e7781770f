package sysfs

import (
	"path/filepath"
	"strconv"
	"strings"
)

// read fills in what is special to a device's bus, and reports whether the directory is a device.
func (s *Scanner) read(d *Device) bool {
	switch d.Bus {
	case PCI:
		return readPCI(d)
	case USB:
		return s.readUSB(d)
	default:
		return readPlatform(d)
	}
}

func readPCI(d *Device) bool {
	d.Vendor, d.Product = hex(d.Path, "vendor"), hex(d.Path, "device")
	if d.Vendor == "" || d.Product == "" {
		return false
	}
	d.Class = hex(d.Path, "class")
	d.SubsystemVendor = hex(d.Path, "subsystem_vendor")
	d.SubsystemProduct = hex(d.Path, "subsystem_device")
	d.BootVGA = text(d.Path, "boot_vga") == "1"
	d.TotalVFs, _ = number(d.Path, "sriov_totalvfs")
	if d.TotalVFs > 0 {
		d.NumVFs = virtualFunctions(d.Path)
	}
	d.PhysFn = linkName(d.Path, "physfn")
	return true
}

func (s *Scanner) readUSB(d *Device) bool {
	// Interfaces are listed beside the devices, and have no ids.
	d.Vendor, d.Product = hex(d.Path, "idVendor"), hex(d.Path, "idProduct")
	if d.Vendor == "" || d.Product == "" {
		return false
	}
	d.Class, d.Subclass, d.Protocol = hex(d.Path, "bDeviceClass"), hex(d.Path, "bDeviceSubClass"), hex(d.Path, "bDeviceProtocol")
	d.Manufacturer = s.usbStrings.text(d.Path, "manufacturer")
	d.ProductName = s.usbStrings.text(d.Path, "product")
	d.Serial = s.usbStrings.text(d.Path, "serial")
	d.PeerPort = portAddress(linkName(resolve(d.Path, "port"), "peer"))
	for _, entry := range list(d.Path) {
		number, isInterface := interfaceNumber(entry.Name())
		if !isInterface {
			continue
		}
		dir := filepath.Join(d.Path, entry.Name())
		if class := hex(dir, "bInterfaceClass"); class != "" {
			d.Interfaces = append(d.Interfaces, Interface{
				Number:   number,
				Class:    class,
				Subclass: hex(dir, "bInterfaceSubClass"),
				Protocol: hex(dir, "bInterfaceProtocol"),
				Name:     text(dir, "interface"),
				Driver:   linkName(dir, "driver"),
				Modalias: text(dir, "modalias"),
			})
		}
	}
	return true
}

// portAddress turns the name of a port into that of the device in it: usb2-port1 into 2-1, and 2-1-port3 into 2-1.3.
func portAddress(name string) string {
	if onRootHub, ok := strings.CutPrefix(name, "usb"); ok {
		return strings.Replace(onRootHub, "-port", "-", 1)
	}
	return strings.Replace(name, "-port", ".", 1)
}

// interfaceNumber reads the name of a USB interface's directory, which is <port>:<configuration>.<number>.
func interfaceNumber(name string) (int, bool) {
	_, rest, _ := strings.Cut(name, ":")
	_, digits, _ := strings.Cut(rest, ".")
	number, err := strconv.Atoi(digits)
	return number, err == nil
}

// readPlatform uses uevent because of_node leads into /sys/firmware, which containers mask.
func readPlatform(d *Device) bool {
	vars := uevent(d.Path)
	for i := 0; ; i++ {
		compatible, ok := vars["OF_COMPATIBLE_"+strconv.Itoa(i)]
		if !ok {
			return i > 0
		}
		d.Compatible = append(d.Compatible, compatible)
	}
}

// ReadInterfaceDrivers returns the drivers that a USB device's interfaces have now.
func (d Device) ReadInterfaceDrivers() []string {
	var drivers []string
	for _, entry := range list(d.Path) {
		if _, isInterface := interfaceNumber(entry.Name()); isInterface {
			drivers = append(drivers, linkName(filepath.Join(d.Path, entry.Name()), "driver"))
		}
	}
	return drivers
}
