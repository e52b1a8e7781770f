package main

import (
	"encoding/binary"
	"strconv"
)

// newI2CAdapter has one chip, which acknowledges its address and reads as zeros.
func newI2CAdapter(hexAddress string) (device, error) {
	const (
		getFunctions, setDelay, getStatus, firstTransfer, lastTransfer = 1, 2, 3, 4, 7
		acknowledged, unanswered                                       = 1, 2
		plainI2CAndSMBus                                               = uint32(0x0eff0009)
	)
	chip, err := strconv.ParseUint(hexAddress, 16, 7)
	var addressed uint16
	return device{
		vendor: 0x0403, product: 0xc631, interfaces: 1, descriptors: interfaceDescriptor(0, 0, 0xff, 0),
		control: func(s setup) ([]byte, bool) {
			switch {
			case s.Request == getFunctions:
				return pack(binary.LittleEndian, plainI2CAndSMBus), true
			case s.Request == getStatus && addressed == uint16(chip):
				return []byte{acknowledged}, true
			case s.Request == getStatus:
				return []byte{unanswered}, true
			case s.Request >= firstTransfer && s.Request <= lastTransfer:
				addressed = s.Index
				return make([]byte, s.Length), true
			}
			return nil, s.Request == setDelay
		},
	}, err
}
