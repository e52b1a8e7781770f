package reset

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// usbdevfsReset is the ioctl that resets a device through its port. Cutting the port's power could reach its neighbours, as on a Raspberry Pi.
const usbdevfsReset = 0x5514

// USBPort is the ResetUSB of a real kernel.
func USBPort(node string) error {
	file, err := os.OpenFile(node, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	// A device that has lost its firmware comes back as another.
	if err := unix.IoctlSetInt(int(file.Fd()), usbdevfsReset, 0); !errors.Is(err, unix.ENODEV) {
		return err
	}
	return nil
}
