// Command vhci runs inside the guest, and plays a USB device in a port of the kernel's USB/IP host controller until it is killed.
// It is for devices that no gadget can be: FunctionFS refuses a camera's descriptors, and an I2C adapter's requests.
//
//	vhci camera PORT TEXT     a camera whose picture repeats TEXT
//	vhci i2c PORT ADDRESS     an i2c-tiny-usb adapter with one chip, at this hex address
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"syscall"
)

func main() {
	kinds := map[string]func(string) (device, error){"camera": newCamera, "i2c": newI2CAdapter}
	if len(os.Args) != 4 || kinds[os.Args[1]] == nil {
		log.Fatal("usage: vhci camera|i2c PORT MARK")
	}
	d, deviceErr := kinds[os.Args[1]](os.Args[3])
	cable, attachErr := attach(os.Args[2])
	if err := errors.Join(deviceErr, attachErr); err != nil {
		log.Fatal(err)
	}
	log.Fatalf("%s: %v", os.Args[1:], serve(cable, d))
}

// attach gives the kernel one end of a socket pair, and returns the other.
func attach(port string) (*os.File, error) {
	const deviceID, highSpeed = 1, 3
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	request := fmt.Appendln(nil, port, ends[1], deviceID, highSpeed)
	return os.NewFile(uintptr(ends[0]), "cable"), os.WriteFile("/sys/devices/platform/vhci_hcd.0/attach", request, 0)
}
