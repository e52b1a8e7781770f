package main

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"
)

const (
	width, height = 32, 16
	frameSize     = width * height * 2
	frameTime     = 100 * time.Millisecond
	// frameInterval is in the class's units of 100 ns.
	frameInterval = uint32(frameTime / 100)

	videoClass    = 0x0e
	classSpecific = 0x24
	videoEndpoint = 0x81
)

// newCamera follows USB Video Class 1.0. It has one format and no controls, and sends each frame as one bulk transfer.
func newCamera(text string) (device, error) {
	const headerSize, endOfFrame, endOfHeader = 2, 0x02, 0x80
	picture := bytes.Repeat([]byte(text), frameSize)[:frameSize]
	var frameParity uint8
	return device{
		vendor: 0x1209, product: 0x0001, interfaces: 2,
		descriptors: slices.Concat(controlInterface(), streamingInterface()),
		// Whatever the host proposes, it is told of the only format.
		control: func(setup) ([]byte, bool) {
			return pack(binary.LittleEndian, uint16(0), []byte{1, 1}, frameInterval, [5]uint16{}, uint32(frameSize), uint32(headerSize+frameSize)), true
		},
		bulkIn: func() []byte {
			time.Sleep(frameTime)
			frameParity ^= 1
			return append([]byte{headerSize, endOfHeader | endOfFrame | frameParity}, picture...)
		},
	}, nil
}

// controlInterface connects the sensor, which is terminal 1, to the stream, which is terminal 2.
func controlInterface() []byte {
	sensor := descriptor(classSpecific, []byte{2, 1}, uint16(0x0201), [8]byte{}, []byte{3, 0, 0, 0})
	stream := descriptor(classSpecific, []byte{3, 2}, uint16(0x0101), []byte{0, 1, 0})
	head := descriptor(classSpecific, uint8(1), uint16(0x0100), uint16(13+len(sensor)+len(stream)), uint32(1e6), []byte{1, 1})
	return slices.Concat(interfaceDescriptor(0, 0, videoClass, 1), head, sensor, stream)
}

func streamingInterface() []byte {
	const yuy2 = "YUY2\x00\x00\x10\x00\x80\x00\x00\xaa\x00\x38\x9b\x71"
	const bitRate = uint32(8 * frameSize * time.Second / frameTime)
	format := descriptor(classSpecific, []byte{4, 1, 1}, []byte(yuy2), []byte{16, 1, 0, 0, 0, 0})
	frame := descriptor(classSpecific, []byte{5, 1, 0}, []uint16{width, height}, []uint32{bitRate, bitRate, frameSize, frameInterval}, uint8(1), frameInterval)
	head := descriptor(classSpecific, []byte{1, 1}, uint16(14+len(format)+len(frame)), []byte{videoEndpoint, 0, 2, 0, 0, 0, 1, 0})
	bulkEndpoint := descriptor(5, []byte{videoEndpoint, 2}, uint16(512), uint8(0))
	return slices.Concat(interfaceDescriptor(1, 1, videoClass, 2), head, format, frame, bulkEndpoint)
}
