package guest

import (
	"context"
	"strconv"
)

// PlugCamera plugs in a USB camera whose picture repeats a text. The port is one of vhci_hcd, from 0, and that must be loaded.
func (m *Machine) PlugCamera(ctx context.Context, port int, text string) (unplug func() error, err error) {
	return m.plugOverUSBIP(ctx, "camera", port, text)
}

// PlugI2CAdapter is like PlugCamera, for an i2c-tiny-usb adapter with one chip, at a hex address.
func (m *Machine) PlugI2CAdapter(ctx context.Context, port int, address string) (unplug func() error, err error) {
	return m.plugOverUSBIP(ctx, "i2c", port, address)
}

// plugOverUSBIP does not wait for the kernel. The device is gone after a reboot.
func (m *Machine) plugOverUSBIP(ctx context.Context, kind string, port int, mark string) (unplug func() error, err error) {
	pid, err := m.Exec(ctx, "sh", "-c", `vhci "$@" </dev/null >>/var/log/firmware.log 2>&1 & echo $!`, "sh", kind, strconv.Itoa(port), mark)
	return func() error {
		_, err := m.Exec(context.WithoutCancel(ctx), "kill", pid)
		return err
	}, err
}
