//go:build libusb

package libusb

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/gousb"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

// Scan lists the USB devices as sysfs would, without drivers and device nodes.
// Strings can be read only from a device that the user may open; unopened names the others.
func Scan() (devices []sysfs.Device, unopened []string, err error) {
	ctx, err := newContext()
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = ctx.Close() }()
	var descs []*gousb.DeviceDesc
	opened, err := ctx.OpenDevices(func(desc *gousb.DeviceDesc) bool {
		descs = append(descs, desc)
		return true
	})
	// The error may be only that some device could not be opened.
	if err != nil && len(descs) == 0 {
		return nil, nil, fmt.Errorf("listing USB devices through libusb: %w", err)
	}
	for _, desc := range descs {
		i := slices.IndexFunc(opened, func(d *gousb.Device) bool { return d.Desc == desc })
		if i < 0 {
			devices, unopened = append(devices, describe(desc, firstConfig(desc))), append(unopened, address(desc))
			continue
		}
		devices = append(devices, read(opened[i]))
		_ = opened[i].Close()
	}
	slices.SortFunc(devices, func(a, b sysfs.Device) int { return strings.Compare(a.Address, b.Address) })
	slices.Sort(unopened)
	return devices, unopened, nil
}

// newContext is needed because gousb panics when libusb cannot start, as on a machine without USB.
func newContext() (ctx *gousb.Context, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("starting libusb: %v", cause)
		}
	}()
	return gousb.NewContext(), nil
}

// read leaves out a string that the device will not give, as sysfs does.
func read(open *gousb.Device) sysfs.Device {
	config, err := open.ActiveConfigNum()
	if err != nil {
		config = firstConfig(open.Desc)
	}
	text := func(get func() (string, error)) string {
		s, _ := get()
		return strings.TrimSpace(s)
	}
	d := describe(open.Desc, config)
	d.Manufacturer, d.ProductName, d.Serial = text(open.Manufacturer), text(open.Product), text(open.SerialNumber)
	return d
}

func firstConfig(desc *gousb.DeviceDesc) int {
	if len(desc.Configs) == 0 {
		return 0
	}
	return slices.Min(slices.Collect(maps.Keys(desc.Configs)))
}

func describe(desc *gousb.DeviceDesc, config int) sysfs.Device {
	d := sysfs.Device{
		Bus: sysfs.USB, Address: address(desc),
		Vendor: desc.Vendor.String(), Product: desc.Product.String(),
		Class: hex(desc.Class), Subclass: hex(desc.SubClass), Protocol: hex(desc.Protocol),
	}
	for _, in := range desc.Configs[config].Interfaces {
		if len(in.AltSettings) > 0 {
			first := in.AltSettings[0]
			d.Interfaces = append(d.Interfaces, sysfs.Interface{Number: in.Number, Class: hex(first.Class), Subclass: hex(first.SubClass), Protocol: hex(first.Protocol)})
		}
	}
	return d
}

func hex[T ~uint8](code T) string { return fmt.Sprintf("%02x", uint8(code)) }

// address is the kernel's name: usb1 for a root hub, and 1-2.3 for what is plugged in.
func address(desc *gousb.DeviceDesc) string {
	if len(desc.Path) == 0 {
		return fmt.Sprintf("usb%d", desc.Bus)
	}
	ports := make([]string, len(desc.Path))
	for i, port := range desc.Path {
		ports[i] = strconv.Itoa(port)
	}
	return fmt.Sprintf("%d-%s", desc.Bus, strings.Join(ports, "."))
}
