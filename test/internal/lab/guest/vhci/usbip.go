package main

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"syscall"
)

// device has one configuration, and no strings.
type device struct {
	vendor, product uint16
	interfaces      uint8
	// descriptors are those that follow the configuration's own.
	descriptors []byte
	// control answers the requests of a class or a vendor.
	control func(setup) (answer []byte, known bool)
	// bulkIn gives the next transfer of its one other endpoint, if it has that.
	bulkIn func() []byte
}

// setup opens a control transfer.
type setup struct {
	Type, Request        uint8
	Value, Index, Length uint16
}

// header starts each message of USB/IP, in either direction.
type header struct {
	Command, Sequence, Device, In, Endpoint uint32
	// Status is that of a reply. A request has flags there.
	Status, Length int32
	_              [3]uint32
	Setup          [8]byte
}

const (
	submit = 1
	// replyOffset turns a command into that of its reply.
	replyOffset = 2
)

// serve finishes each transfer before it reads on, so a request to cancel one needs only an empty reply.
func serve(cable io.ReadWriter, d device) error {
	for {
		var request header
		if err := binary.Read(cable, binary.BigEndian, &request); err != nil {
			return err
		}
		reply := header{Command: request.Command + replyOffset, Sequence: request.Sequence}
		var data []byte
		if request.Command == submit {
			answer, known := d.answer(request)
			if request.In == 1 {
				data = answer[:min(len(answer), int(request.Length))]
				reply.Length = int32(len(data))
			} else {
				if _, err := io.CopyN(io.Discard, cable, int64(request.Length)); err != nil {
					return err
				}
				reply.Length = request.Length
			}
			if !known {
				reply.Status, reply.Length = -int32(syscall.EPIPE), 0
			}
		}
		if _, err := cable.Write(append(pack(binary.BigEndian, reply), data...)); err != nil {
			return err
		}
	}
}

func (d device) answer(request header) (answer []byte, known bool) {
	const typeMask, getStatus, getDescriptor, ofDevice, ofConfiguration = 0x60, 0, 6, 1, 2
	if request.Endpoint != 0 {
		return d.bulkIn(), true
	}
	var s setup
	_ = binary.Read(bytes.NewReader(request.Setup[:]), binary.LittleEndian, &s) // The two are of one size.
	switch {
	case s.Type&typeMask != 0:
		return d.control(s)
	case s.Request == getStatus:
		return []byte{0, 0}, true
	case s.Request != getDescriptor:
		// The others choose among configurations and settings, of which there is one.
		return nil, request.In == 0
	case s.Value>>8 == ofDevice:
		// USB 2.0, with the classes left to the interfaces.
		return descriptor(ofDevice, uint16(0x0200), []byte{0, 0, 0, 64}, d.vendor, d.product, uint16(0x0100), []byte{0, 0, 0, 1}), true
	case s.Value>>8 == ofConfiguration:
		own := descriptor(ofConfiguration, uint16(9+len(d.descriptors)), []byte{d.interfaces, 1, 0, 0x80, 50})
		return slices.Concat(own, d.descriptors), true
	}
	return nil, false
}

func descriptor(kind uint8, fields ...any) []byte {
	body := pack(binary.LittleEndian, fields...)
	return append([]byte{uint8(2 + len(body)), kind}, body...)
}

func interfaceDescriptor(number, endpoints, class, subclass uint8) []byte {
	return descriptor(4, []byte{number, 0, endpoints, class, subclass, 0, 0})
}

// pack takes only fields of a fixed size.
func pack(order binary.ByteOrder, fields ...any) (packed []byte) {
	for _, field := range fields {
		var err error
		if packed, err = binary.Append(packed, order, field); err != nil {
			panic(err)
		}
	}
	return packed
}
