//go:build libusb

// Usbprobe looks for USB devices as libedgetpu does, with a fresh libusb context for each attempt.
// Whenever the devices that it can talk to change, it prints them: "opened: 1-1=1a6e:089a 2-1=18d1:9302".
package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/gousb"
)

func main() {
	for last := ""; ; time.Sleep(time.Second) {
		if line := strings.Join(append([]string{"opened:"}, openAll()...), " "); line != last {
			fmt.Println(line)
			last = line
		}
	}
}

func openAll() []string {
	usb := gousb.NewContext()
	defer func() { _ = usb.Close() }()
	// The error is about those that have no node here. libusb takes them for unplugged, and 1.0.26 then crashes if one is a hub.
	devices, _ := usb.OpenDevices(func(d *gousb.DeviceDesc) bool { return d.Class != gousb.ClassHub })
	var opened []string
	for _, d := range devices {
		if ids, err := askForIDs(d); err == nil {
			opened = append(opened, fmt.Sprintf("%d-%d=%s", d.Desc.Bus, d.Desc.Port, ids))
		}
		_ = d.Close()
	}
	slices.Sort(opened)
	return opened
}

// askForIDs asks the device itself, since libusb takes its own copy from sysfs.
func askForIDs(d *gousb.Device) (string, error) {
	const getDescriptor, deviceDescriptor = 6, 0x0100
	var descriptor [18]byte
	_, err := d.Control(gousb.ControlIn|gousb.ControlDevice, getDescriptor, deviceDescriptor, 0, descriptor[:])
	return fmt.Sprintf("%02x%02x:%02x%02x", descriptor[9], descriptor[8], descriptor[11], descriptor[10]), err
}
