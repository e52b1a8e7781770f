package main

import (
	"os"
	"strconv"
)

const chargeReport, statusReport = 1, 2

// upsReports describes the least of a HID power device that NUT's usbhid-ups drives.
var upsReports = []byte{
	0x05, 0x84, 0x09, 0x04, 0xa1, 0x01, // UPS
	0x09, 0x24, 0xa1, 0x00, // PowerSummary
	0x15, 0x00, 0x25, 100, 0x75, 8, 0x95, 1, // each value is a byte, from 0 to 100
	0x85, chargeReport, 0x05, 0x85, 0x09, 0x66, 0xb1, 0x02, // RemainingCapacity
	0x05, 0x84, 0x09, 0x02, 0xa1, 0x02, // PresentStatus
	0x85, statusReport, 0x05, 0x85, 0x09, 0xd0, 0xb1, 0x02, // ACPresent
	0xc0, 0xc0, 0xc0,
}

// runUPS is a UPS on mains power, whose charge a test sets in a file.
func runUPS(g gadget) error {
	const getDescriptor, hidDescriptor, reportDescriptor = 6, 0x2100, 0x2200
	const getReport, feature = 1, 0x0300
	hid := []byte{9, 0x21, 0x10, 0x01, 0, 1, 0x22, byte(len(upsReports)), 0}
	host, err := g.describe(
		[]byte{9, 4, 0, 0, 1, 3, 0, 0, 0}, // an interface of the HID class
		hid,
		[]byte{7, 5, 0x81, 3, 8, 0, 10}, // its interrupt endpoint, which stays silent
	)
	if err != nil {
		return err
	}
	for {
		r, err := host.next()
		switch {
		case err != nil:
			return err
		case !r.toHost():
			host.accept(r)
		case r.Request == getDescriptor && r.Value == hidDescriptor:
			host.answer(r, hid)
		case r.Request == getDescriptor && r.Value == reportDescriptor:
			host.answer(r, upsReports)
		case r.Request == getReport && r.Value == feature|chargeReport:
			host.answer(r, []byte{chargeReport, g.charge()})
		case r.Request == getReport && r.Value == feature|statusReport:
			host.answer(r, []byte{statusReport, 1})
		default:
			host.refuse(r)
		}
	}
}

// charge is full until a test says otherwise.
func (g gadget) charge() byte {
	text, _ := os.ReadFile("/etc/gadgets/" + g.slot + "/charge")
	percent, err := strconv.ParseUint(string(text), 10, 8)
	if err != nil {
		return 100
	}
	return byte(percent)
}
