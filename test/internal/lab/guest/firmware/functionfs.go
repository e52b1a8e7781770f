package main

import (
	"encoding/binary"
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// request is a control transfer, as its setup packet has it.
type request struct {
	Type, Request        uint8
	Value, Index, Length uint16
}

func (r request) toHost() bool { return r.Type&0x80 != 0 }

// control is endpoint 0 of a FunctionFS function. It uses system calls directly, since a read or write of no bytes means something here.
type control struct{ fd int }

// describe gives the gadget one interface, and connects it.
func (g gadget) describe(descriptors ...[]byte) (control, error) {
	const descriptorsMagic, stringsMagic, fullAndHighSpeed = 3, 2, 1 | 2
	fd, err := unix.Open("/run/gadgets/"+g.slot+"/ep0", unix.O_RDWR, 0)
	if err != nil {
		return control{}, err
	}
	count, body := uint32(len(descriptors)), slices.Concat(descriptors...)
	for _, block := range [][]byte{
		block(descriptorsMagic, []uint32{fullAndHighSpeed, count, count}, slices.Concat(body, body)),
		block(stringsMagic, []uint32{0, 0}, nil),
	} {
		if _, err := unix.Write(fd, block); err != nil {
			return control{}, err
		}
	}
	return control{fd}, g.connect()
}

func block(magic uint32, header []uint32, body []byte) (out []byte) {
	for _, word := range append([]uint32{magic, uint32(8 + 4*len(header) + len(body))}, header...) {
		out = binary.LittleEndian.AppendUint32(out, word)
	}
	return append(out, body...)
}

// next waits for the host's next request, which must be answered, accepted or refused.
func (c control) next() (request, error) {
	const setup = 4
	for {
		var event [12]byte
		_, err := unix.Read(c.fd, event[:])
		switch {
		case errors.Is(err, unix.EINTR), errors.Is(err, unix.EIDRM): // The host has given a request up.
		case err != nil:
			return request{}, err
		case event[8] == setup:
			var r request
			_, err := binary.Decode(event[:], binary.LittleEndian, &r)
			return r, err
		}
	}
}

// answer, accept and refuse report no error: one means that the host has gone, and it will ask again.
func (c control) answer(r request, data []byte) {
	_, _ = unix.Write(c.fd, data[:min(len(data), int(r.Length))])
}

func (c control) accept(r request) []byte {
	data := make([]byte, r.Length)
	_, _ = unix.Read(c.fd, data)
	return data
}

// refuse stalls the endpoint, by going in the wrong direction.
func (c control) refuse(r request) {
	if r.toHost() {
		_, _ = unix.Read(c.fd, nil)
	} else {
		_, _ = unix.Write(c.fd, nil)
	}
}

func (c control) close() error { return unix.Close(c.fd) }
