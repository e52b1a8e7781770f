package main

import (
	"errors"
	"time"
)

// The requests and states of the DFU 1.1 specification.
const (
	dfuDetach, dfuDownload, dfuUpload, dfuGetStatus, dfuAbort = 0, 1, 2, 3, 6
	appIdle, dfuIdle, dfuDownloadIdle                         = 0, 2, 5

	dfuBlockSize = 64
)

// dfuMode is one of the two devices that the gadget is by turns.
type dfuMode struct {
	vendor, product string
	protocol, idle  byte
}

// The ids are a Coral's.
var (
	bootloader  = dfuMode{"0x1a6e", "0x089a", 2, dfuIdle}
	application = dfuMode{"0x18d1", "0x9302", 1, appIdle}
)

// runDFU starts as a bootloader that keeps what it is sent. Told to detach, it leaves the bus and returns in its other mode.
func runDFU(g gadget) error {
	var image []byte
	for mode, other := bootloader, application; ; mode, other = other, mode {
		if err := errors.Join(g.set("idVendor", mode.vendor), g.set("idProduct", mode.product)); err != nil {
			return err
		}
		const downloadsUploadsAndDetaches = 0x0f
		host, err := g.describe(
			[]byte{9, 4, 0, 0, 0, 0xfe, 1, mode.protocol, 0},
			[]byte{9, 0x21, downloadsUploadsAndDetaches, 0xff, 0, dfuBlockSize, 0, 0x10, 0x01},
		)
		if err != nil {
			return err
		}
		if image, err = serveUntilDetach(host, mode, image); err != nil {
			return err
		}
		// The host has yet to collect the last answer.
		time.Sleep(100 * time.Millisecond)
		if err := errors.Join(g.disconnect(), host.close()); err != nil {
			return err
		}
	}
}

func serveUntilDetach(host control, mode dfuMode, image []byte) ([]byte, error) {
	for state := mode.idle; ; {
		r, err := host.next()
		if err != nil {
			return nil, err
		}
		before := image[:min(int(r.Value)*dfuBlockSize, len(image))]
		switch {
		case r.Request == dfuDetach:
			host.accept(r)
			return image, nil
		case r.Request == dfuGetStatus:
			host.answer(r, []byte{0, 0, 0, 0, state, 0})
		case mode != bootloader:
			host.refuse(r)
		case r.Request == dfuDownload && r.Length > 0:
			image, state = append(before, host.accept(r)...), dfuDownloadIdle
		case r.Request == dfuUpload:
			host.answer(r, image[len(before):])
		case r.Request == dfuDownload, r.Request == dfuAbort && !r.toHost():
			host.accept(r)
			state = dfuIdle
		default:
			host.refuse(r)
		}
	}
}
