// Package uevent receives the kernel's uevents, which announce that devices were added, changed or removed.
package uevent

import (
	"bytes"
	"errors"
)

// Event is one uevent.
type Event struct {
	// Action is add, remove, change, bind, unbind and so on.
	Action string
	// Path is the object's directory below the root of sysfs.
	Path      string
	Subsystem string
}

// Parse reads a datagram: "action@path", then KEY=value pairs, each ended by a NUL.
func Parse(datagram []byte) (Event, error) {
	header, pairs, _ := bytes.Cut(datagram, []byte{0})
	action, path, _ := bytes.Cut(header, []byte("@"))
	if len(action) == 0 || !bytes.HasPrefix(path, []byte("/")) {
		return Event{}, errors.New("a uevent begins with action@/path")
	}
	event := Event{Action: string(action), Path: string(path)}
	for pair := range bytes.SplitSeq(pairs, []byte{0}) {
		// Use the first SUBSYSTEM, which is the kernel's own. Later pairs can hold text that a device supplied.
		if subsystem, ok := bytes.CutPrefix(pair, []byte("SUBSYSTEM=")); ok {
			event.Subsystem = string(subsystem)
			break
		}
	}
	return event, nil
}
