package hostdev

import (
	"testing"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/pkg/device"
)

func TestALinksNameMatchesItsOwnStickAlone(t *testing.T) {
	sticks := []struct {
		link, vendor, product, manufacturer, productName, serial string
		number                                                   int
	}{
		{"usb-Acme_Radio_3.0_Plus_0a1b2c3d4e-if00-port0", "10c4", "ea60", "Acme", "Radio 3.0 Plus", "0a1b2c3d4e", 0},
		{"usb-Acme_Radio_3.0_Plus_0a1b2c3d4f-if00-port0", "10c4", "ea60", "Acme", "Radio 3.0 Plus", "0a1b2c3d4f", 0},
		{"usb-acme_radio_GmbH_Stick_II_DE1234567-if0a", "1cf1", "0030", "acme radio GmbH", "Stick II", "DE1234567", 10},
		{"usb-Acme__acme.cc__0043_7573530303235-if00", "2341", "0043", "Acme (acme.cc)", "", "7573530303235", 0},
		{"usb-Acme_Mega_2560_7573530303236-if00", "2341", "0042", "Acme", "Mega 2560", "7573530303236", 0},
		{"usb-Chip_Labs_CP2102_Bridge_0001-if00-port0", "10c4", "ea60", "Chip Labs", "CP2102 Bridge", "0001", 0},
		{"usb-Chip_Labs_CP2104_Bridge_0001-if00-port0", "10c4", "ea60", "Chip Labs", "CP2104 Bridge", "0001", 0},
		{"usb-FTDI_FT232R_USB_UART_AQWXYZKL-if00-port0", "0403", "6001", "FTDI", "FT232R USB UART", "AQWXYZKL", 0},
		{"usb-Acme_Board_STM32F407-if02", "0483", "5740", "Acme", "Board STM32F407", "", 2},
		{"usb-Acme_Inc._USB-Serial__rev._D_-if00-port0", "067b", "2303", "Acme Inc. ", "USB-Serial (rev. D)", "", 0},
		{"usb-1a86_USB_Serial-if00-port0", "1a86", "7523", "", "USB Serial", "", 0},
		{"usb-1a86_USB2.0-Serial-if00-port0", "1a86", "7523", "", "USB2.0-Serial", "", 0},
		{"usb-1a86_USB_Single_Serial_5434012345-if00", "1a86", "55d4", "", "USB Single Serial", "5434012345", 0},
		{"usb-Acme_TI_CDC___0X00124B01-if00", "0451", "16a8", "Acme", "TI CDC", "__0X00124B01", 0},
		{"usb-Acme_Meter_SN_00112233-if00", "0403", "6001", "Acme", "Meter", "SN_00112233", 0},
		{"usb-Acme_Modem_SN_00112233-if00", "0403", "6001", "Acme", "Modem", "SN_00112233", 0},
		{"usb-Acme_Relay_in_the_attic-if00", "0403", "6001", "Acme", "Relay", "in the attic", 0},
		{"usb-Acme_Relay_garage-if00", "0403", "6001", "Acme", "Relay", "garage", 0},
		{"usb-2341_0043_a_1-if00", "2341", "0043", "", "", "a_1", 0},
		{"usb-0658_0200-if00", "0658", "0200", "", "", "", 0},
	}
	var all []sysfs.Device
	for _, s := range sticks {
		all = append(all, sysfs.Device{
			Bus: sysfs.USB, Address: s.link, Vendor: s.vendor, Product: s.product, Manufacturer: s.manufacturer, ProductName: s.productName,
			Serial: s.serial, Interfaces: []sysfs.Interface{{Number: s.number}},
		})
	}
	for _, s := range sticks {
		entries, err := serialEntries(s.link)
		if err != nil {
			t.Fatal(err)
		}
		matcher, err := match.Compile(device.Spec{Match: entries})
		if err != nil {
			t.Fatal(err)
		}
		if found := matcher.Devices(all, "node"); len(found) != 1 || found[0].Address != s.link {
			t.Errorf("%s matches %v", s.link, found)
		}
	}
}
