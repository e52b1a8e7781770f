package guest

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/hwrules/hwrules/test/internal/lab"
)

// USB describes a device to plug in. Ids and the class are hex text.
type USB struct {
	Vendor, Product, Class            string
	Manufacturer, ProductName, Serial string
	// NoTTY gives it a vendor-specific interface, like a Coral's, instead of a CDC ACM port.
	NoTTY bool
	// Kind, if set, makes it work as that kind of device.
	Kind Kind
	// Socket, if set, chooses among the twelve. Otherwise it gets the first that is free.
	Socket int
}

// Kind is a device that real programs can use. The firmware program plays all but the keyboard.
type Kind string

const (
	// UPS is a HID power device. See [Gadget.SetCharge].
	UPS Kind = "ups"
	// DFU is a bootloader with the ids 1a6e:089a, and by turns an application with 18d1:9302. It needs kernel 6.12.
	DFU Kind = "dfu"
	// Radio is a serial port that answers each line with its ProductName and that line. On "reset" it leaves the bus and returns.
	Radio Kind = "radio"
	// Keyboard has an input device, once usbhid, hid_generic and evdev are loaded.
	Keyboard Kind = "keyboard"
)

// Gadget is a plugged-in USB device. It stays plugged in through a reboot.
type Gadget struct {
	Port string // its name in /sys/bus/usb/devices, such as 1-1
	TTY  string // the device's own end of its serial port; the host's is /dev/ttyACM*, once cdc_acm is loaded

	machine *Machine
	slot    string
}

// Plug puts a device into a socket, and waits until the kernel has configured it.
func (m *Machine) Plug(ctx context.Context, usb USB) (*Gadget, error) {
	kind, slot := "acm", "any"
	if usb.NoTTY {
		kind = "Loopback"
	}
	if usb.Socket > 0 {
		slot = strconv.Itoa(usb.Socket - 1)
	}
	out, err := m.Exec(ctx, "gadget", "plug", slot, cmp.Or(string(usb.Kind), kind), usb.Vendor, usb.Product, cmp.Or(usb.Class, "00"),
		usb.Manufacturer, usb.ProductName, usb.Serial)
	if err != nil {
		return nil, err
	}
	gadget := &Gadget{machine: m}
	var bus, tty string
	if _, err := fmt.Sscan(out, &gadget.slot, &bus, &tty); err != nil {
		return nil, fmt.Errorf("gadget plug printed %q: %w", out, err)
	}
	gadget.Port = bus + "-1"
	if tty != "-" {
		gadget.TTY = tty
	}
	return gadget, gadget.awaitArrival(ctx)
}

// Disconnect takes the device off the bus, and keeps its socket for Connect.
func (d *Gadget) Disconnect(ctx context.Context) error {
	if _, err := d.machine.Exec(ctx, "gadget", "disconnect", d.slot); err != nil {
		return err
	}
	return d.awaitDeparture(ctx)
}

// Connect ends a Disconnect.
func (d *Gadget) Connect(ctx context.Context) error {
	if _, err := d.machine.Exec(ctx, "gadget", "connect", d.slot); err != nil {
		return err
	}
	return d.awaitArrival(ctx)
}

// SetCharge sets what a UPS says of its battery.
func (d *Gadget) SetCharge(ctx context.Context, percent int) error {
	return d.machine.WriteFile(ctx, "/etc/gadgets/"+d.slot+"/charge", strconv.Itoa(percent))
}

// Reconnect takes the device off the bus and brings it back with these ids, so many times over. It returns the device's new number.
// A reboot restores the ids that it was plugged in with.
func (d *Gadget) Reconnect(ctx context.Context, vendor, product string, times int) (int, error) {
	out, err := d.machine.Exec(ctx, "gadget", "reconnect", d.slot, vendor, product, strconv.Itoa(times))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(out)
}

// FindTTY sets TTY anew. A reboot numbers the gadgets' ends without the gaps that unplugged ones have left.
func (d *Gadget) FindTTY(ctx context.Context) error {
	number, err := d.machine.Exec(ctx, "cat", "/sys/kernel/config/usb_gadget/"+d.slot+"/functions/acm.0/port_num")
	d.TTY = "/dev/ttyGS" + number
	return err
}

// Unplug removes the device, and waits until the kernel has noticed. Close its TTY first.
func (d *Gadget) Unplug(ctx context.Context) error {
	if _, err := d.machine.Exec(ctx, "gadget", "unplug", d.slot); err != nil {
		return err
	}
	return d.awaitDeparture(ctx)
}

func (d *Gadget) awaitArrival(ctx context.Context) error {
	return d.await(ctx, "-e", "/sys/bus/usb/devices/"+d.Port+":1.0")
}

func (d *Gadget) awaitDeparture(ctx context.Context) error {
	return d.await(ctx, "!", "-e", "/sys/bus/usb/devices/"+d.Port)
}

func (d *Gadget) await(ctx context.Context, test ...string) error {
	return lab.Poll(ctx, time.Minute, func() error {
		_, err := d.machine.Exec(ctx, append([]string{"test"}, test...)...)
		return err
	})
}
